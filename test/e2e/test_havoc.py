# SPDX-License-Identifier: BSD-3-Clause
"""
Bystanders check every byte of their traffic while a seed decides what befalls other clients and
the link. Afterwards each daemon holds what it held before.

CRAG_HAVOC_SECONDS sets the length, and CRAG_HAVOC_SEED the seed.
"""

import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from connections import caller, echo_server
from lab import ON_SWITCH, run, wait_for
from verbs_check import PORT, Check

SECONDS = int(os.environ.get("CRAG_HAVOC_SECONDS", 3))
SEED = int(os.environ.get("CRAG_HAVOC_SEED", 1))
# Pairs that are left stopped or broken while later faults happen.
LINGERING = 3
# What may stay, however long the run: tables that have grown, the daemon's first block of QPs,
# and the stacks and arenas of a few ended threads, which glibc keeps.
SLACK = {"heap bytes": 32 << 10, "anonymous mappings": 16}


def holdings(host):
    status = host.status()
    process = Path(f"/proc/{status['pid']}")
    held = Counter({f"{kind} objects": count for kind, count in status["objects"].items()})
    for line in (process / "maps").read_text().splitlines():
        held[f"{''.join(line.split(maxsplit=5)[5:]) or 'anonymous'} mappings"] += 1
    held["clients"] = len(status["clients"])
    held["buffers"] = status["buffers"]["total"] - status["buffers"]["free"]
    held["descriptors"] = len(os.listdir(process / "fd"))
    held["heap bytes"] = status["heap_bytes"]
    return held


def excess(before, after):
    return {what: (before[what], after[what]) for what in {*before, *after}
            if (after[what] > before[what] + SLACK[what] if what in SLACK
                else after[what] != before[what])}


def steady_holdings(host):
    """A frame of the kernel's, or the connection of the last look, may be on its way."""
    return wait_for(lambda: not excess(first := holdings(host), holdings(host)) and first,
                    "a quiet daemon")


class Havoc:
    def __init__(self, lab):
        self.lab = lab
        self.dice = random.Random(SEED)
        self.lingering = []
        self.done = Counter()

    def two_hosts(self):
        """Mostly across the link."""
        a, b = self.lab.hosts
        return self.dice.choice([(a, b), (b, a), (a, b), (b, a), (a, a)])

    def busy_pair(self, deed="scribble"):
        hosts = self.two_hosts()
        pair = [host.start(f"verbs-unruly {deed} {self.dice.getrandbits(32)} {other.address}",
                           self.dice.choice([None, "nobody"]), stdin=subprocess.PIPE)
                for host, other in (hosts, hosts[::-1])]
        for one, other in (pair, pair[::-1]):
            one.wait_for_output("\n")
            with other.popen.stdin as pipe:
                pipe.write(re.match(r"card (.*\n)", one.stdout)[1].encode())
        for process in pair:
            process.wait_for_output("under way")
        return pair

    def misbehave(self, deed):
        pair = self.busy_pair(deed)
        os.kill(pair[0].pid, signal.SIGUSR1)
        pair[0].wait_for_output("done")
        return pair

    def scribble(self):
        return self.misbehave("scribble")

    def unmap(self):
        return self.misbehave("unmap")

    def truncate(self):
        return self.misbehave("truncate")

    def kill(self):
        pair = self.busy_pair()
        pair[0].kill()
        return pair

    def stop(self):
        pair = self.busy_pair()
        pair[0].signal(signal.SIGSTOP)
        return pair

    def kill_while_connected(self):
        server, client = self.two_hosts()
        port = 7000 + self.done.total() % 1000
        pair = [echo_server(server, server.address, port),
                caller(client, server.address, port, "-w")]
        self.dice.choice(pair).kill()
        return pair

    def flap(self):
        host = self.dice.choice(self.lab.hosts)
        for state, active in ("down", False), ("up", True):
            run([*ON_SWITCH, "ip", "link", "set", f"port-{host.name}", state])
            wait_for(lambda: (host.status()["port"]["state"] == "active") == active,
                     f"the link to be {state}")
        return []

    def round(self):
        """Every fault once, in any order."""
        faults = [self.scribble, self.unmap, self.truncate, self.kill, self.stop,
                  self.kill_while_connected, self.flap]
        for fault in self.dice.sample(faults, len(faults)):
            self.lingering.append(fault())
            self.done[fault.__name__] += 1
            if len(self.lingering) > LINGERING:
                for process in self.lingering.pop(self.dice.randrange(LINGERING)):
                    process.kill()
        # Each has files open.
        for host in self.lab.hosts:
            host.processes[:] = [each for each in host.processes if each.returncode is None]


def start_bystanders(lab):
    options = f"--scenarios mix --seconds {SECONDS + 600} --seed {SEED} --ack-timeout 20 --events"
    a, b = lab.hosts
    checks = [Check(a, b, f"{options} --qps 4 --memory mix --mtu 4096", None, PORT),
              Check(b, a, f"{options} --qps 2 --memory heap", "nobody", PORT + 1),
              Check(a, a, f"{options} --memory memfd", "nobody", PORT + 2)]
    return [check.wait_until_mixing() for check in checks]


@pytest.mark.lab(link="veth")
@pytest.mark.slow
def test_bystanders_lose_nothing_and_the_daemons_keep_nothing(lab):
    # malloc would count the free chunks in its threads' caches as in use.
    uncached = {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    for host in lab.hosts:
        host.stop_daemon()
        run(["crag-lab", "start", host.name], env=uncached)
    before = [steady_holdings(host) for host in lab.hosts]
    bystanders, havoc = start_bystanders(lab), Havoc(lab)

    end = time.monotonic() + SECONDS
    while not havoc.done or time.monotonic() < end:
        havoc.round()
        for check in bystanders:
            assert check.client.returncode is None, f"{check.client}\n{check.server}"

    # The last victims are still there.
    for check in bystanders:
        os.kill(check.client.pid, signal.SIGUSR1)
    checked = [check.finish()["mix"] for check in bystanders]
    lab.end_programs()
    print(f"seed {SEED}: {dict(havoc.done)}; operations checked: {checked}")
    for host, held in zip(lab.hosts, before):
        # The connection manager remembers a destroyed id for 34 s.
        with suppress(TimeoutError):
            wait_for(lambda: not excess(held, holdings(host)), "all to be freed", 45)
        after = steady_holdings(host)
        print(f"host {host.name}:", *(f"{what} {held[what]} -> {after[what]};"
                                      for what in ("descriptors", "buffers", *SLACK)))
        assert not excess(held, after)
