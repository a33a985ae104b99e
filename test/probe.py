# SPDX-License-Identifier: BSD-3-Clause
"""Runs verbs-probe, which tells what a program sees of datagrams and of the port's events."""

import re

from lab import wait_for

QKEY = 0x11111111


def gids(host):
    """The lowest index of each (address, RoCE version)."""
    return {(gid["address"], gid["type"]): gid["index"] for gid in host.status()["gids"][::-1]}


def gid_index(host, address, version="v2"):
    def listed():
        return [index for key, index in gids(host).items() if key == (address, version)]

    return wait_for(listed, f"a GID for {address}")[0]


def datagrams(process):
    """What it has received, each as "NETWORK GID-INDEX SOURCE DESTINATION"."""
    return re.findall(r"^datagram (.*)\n", process.stdout, re.M)


class Echo:
    """Answers every datagram through an address handle made from its completion."""

    def __init__(self, host, group=""):
        self.process = host.start(f"verbs-probe echo {group}")
        self.process.wait_for_output("ready")
        self.qpn = int(re.search(r"ready (\d+)", self.process.stdout)[1])

    def ask(self, host, address, options=""):
        """Sends one datagram, and returns it and its answer as their receivers saw them."""
        [answer] = datagrams(host.run(f"verbs-probe {options} ask {address} {self.qpn}"))
        wait_for(lambda: datagrams(self.process), "the echo's report")
        return datagrams(self.process)[-1], answer


class Events:
    def __init__(self, host):
        self.process = host.start("verbs-probe events")
        self.process.wait_for_output("ready")
        self.seen = len(self.process.stdout)

    def expect(self, text):
        """Waits for an event that came after the last one expected."""
        self.process.wait_until(lambda: text in self.process.stdout[self.seen:], text)
        self.seen = self.process.stdout.index(text, self.seen) + len(text)
