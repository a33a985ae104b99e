# SPDX-License-Identifier: BSD-3-Clause
"""To Soft-RoCE, which cannot be told to wait, a restart must be a moment of loss."""

import os
import signal
import statistics

import pytest

from connections import echo_server
from guest import IPV4_GID
from lab import run, wait_for
from restarts import restart
from verbs_check import Check

pytestmark = [pytest.mark.soak, pytest.mark.lab(link="veth")]

RESTARTS = 100
CALLS = 5
# Soft-RoCE's fence waits for later READs too, so it cannot resend a fenced request.
MIX = "--events --max-size 70000 --qps 2 --scenarios mix --no-fences --seconds 900"
# Crag's side is patient, since the emulated guest may stand still for a long time.
OWN = "--ack-timeout 18", f"--ack-timeout 14 --retries 6 --gid {IPV4_GID}"


class Calls:
    """Keeps making and ending rdma_cm connections, each of which must echo a message."""

    def __init__(self, client, server):
        self.client, self.command = client, f"cm-peer -n {CALLS} connect {server.address} 7000"
        self.server = echo_server(server, server.address)
        self.batch, self.made = client.start(self.command), 0

    def finish(self):
        self.batch.wait()
        self.made += CALLS

    def keep_up(self):
        if self.batch.returncode is not None:
            self.finish()
            self.batch = self.client.start(self.command)


def holdings(host):
    """The processes of an idle host, and its daemon's open files."""
    wait_for(lambda: not host.status()["clients"], "the programs to go")
    return (len(run(["ip", "netns", "pids", host.namespace]).stdout.split()),
            len(os.listdir(f"/proc/{host.status()['pid']}/fd")))


def test_a_hundred_restarts_lose_nothing(lab, guest):
    def received():
        return lab.a.stats()["counters"]["rx_atomic_requests"]

    def goes_on():
        before = received()
        traffic.server.wait_until(lambda: received() > before, f"traffic after {len(pauses)}")

    restart(lab.a)
    processes, files = holdings(lab.a)
    pauses = []

    with lab.dropping(1) as dropped:
        traffic = Check(lab.a, guest, MIX, own=OWN).wait_until_mixing()
        both_ways = Calls(lab.a, guest), Calls(guest, lab.a)
        for _ in range(RESTARTS):
            pauses.append(restart(lab.a))
            try:
                goes_on()
            except (ChildProcessError, TimeoutError) as error:
                error.add_note(f"The peer: {traffic.client}\nThe pauses: {pauses}")
                raise
            for calls in both_ways:
                calls.keep_up()
        for calls in both_ways:
            calls.finish()
        traffic.server.signal(signal.SIGUSR1)
        operations, lost = traffic.finish()["mix"], dropped()

    print(f"{operations} operations, {[calls.made for calls in both_ways]} connections, {lost} "
          f"frames lost; pauses of {statistics.median(pauses)} ms, at most {max(pauses)}")
    assert lost > RESTARTS and all(calls.made > 2 * CALLS for calls in both_ways)
    for calls in both_ways:
        calls.server.kill()
    wait_for(lambda: holdings(lab.a) == (processes, files), f"{processes} processes, {files} files")
