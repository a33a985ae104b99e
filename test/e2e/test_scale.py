# SPDX-License-Identifier: BSD-3-Clause
"""Very many QPs: what each costs the daemon, and that the cost does not grow with their number."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from lab import wait_for
from usage import cpu_seconds, private_bytes

# A sleeping engine uses no time, and leaves its core to the thousands of calls.
pytestmark = pytest.mark.lab(link="veth", nodes=1, engines=1)

PATIENCE = 240
# The daemon keeps a record for each slot of the send queue, and these are counted too.
DEPTH = 16


def start(host, count, steps):
    return host.start(f"verbs-many {count} {DEPTH} {steps}", stdin=subprocess.PIPE, bufsize=0)


def qp_count(host):
    return host.status()["objects"]["qp"]


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def awaits_the_daemon(process):
    proc = Path(f"/proc/{process.pid}")
    with suppress(OSError):
        return "(crag) S" in (proc / "stat").read_text() and any(
            os.readlink(fd).startswith("socket:") for fd in (proc / "fd").iterdir())


@pytest.mark.slow
def test_a_qp_costs_at_most_2_kib_and_its_clients_death_holds_up_no_other(lab):
    count, daemon = 16_000, lab.a.status()["pid"]
    before = private_bytes(daemon)
    client = start(lab.a, count, "connect write wait")
    client.wait_for_output("write: done", PATIENCE)

    each = (private_bytes(daemon) - before) / count
    print(f"{each:.0f} bytes for a QP")
    assert 500 < each <= 2048

    with stopped(daemon):
        client.kill()
        other = lab.a.start("crag status --json")
        other.wait_until(lambda: awaits_the_daemon(other), "its call")
    assert 0 < json.loads(other.wait().stdout)["objects"]["qp"] < count
    wait_for(lambda: qp_count(lab.a) == 0, "the rest to go")


def costs(host, count):
    """The CPU time for one QP that each step takes in the client and in the control thread."""
    daemon, steps = host.status()["pid"], ["connect", "write", "flush", "destroy"]
    client = start(host, count, "".join(f"wait {step} " for step in steps) + "wait")
    found = {}

    def used():
        return cpu_seconds(client.pid), cpu_seconds(daemon, "crag-control")

    for step in steps:
        before = used()
        client.popen.stdin.write(b"\n")
        client.wait_for_output(f"{step}: done", PATIENCE)
        for who, first, last in zip(("client", "daemon"), before, used()):
            found[step, who] = (last - first) / count
        if step == "write":
            assert [listed["qp_count"] for listed in host.status()["clients"]] == [count]
            assert str(count) in host.run("crag status").stdout
    client.kill()
    print(count, {key: f"{seconds * 1e6:.1f} us" for key, seconds in found.items()})
    return found


# Other labs make each call dearer, and not evenly.
@pytest.mark.alone
@pytest.mark.soak
def test_200000_qps_work_and_each_costs_what_one_of_20000_does(lab):
    few, many = costs(lab.a, 20_000), costs(lab.a, 200_000)

    # A walk over all QPs would make it ten times as much. A polling client's time is its waiting.
    for key in few:
        assert key[0] == "write" or many[key] < 3 * few[key], key
    assert qp_count(lab.a) == 0
