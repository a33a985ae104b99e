# SPDX-License-Identifier: BSD-3-Clause
"""Hosts outside the lab, on most of which a user runs `crag up`. For tests and benchmark."""

import json
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from lab import SUFFIX, Command, Host, Hosts, Process, run, wait_for, words

USER = "nobody"


class OwnHost(Host):
    """A network namespace. Each program there starts afresh, with a bare environment."""

    def __init__(self, namespace: str, number: int = 1) -> None:
        super().__init__(namespace, number, "udp")
        self.namespace = namespace

    def plainly(self, command: Command, user: str | None = None, **options: Any) -> Process:
        """Starts a program without `crag run`."""
        self.processes.append(Process([
            "ip", "netns", "exec", self.namespace, "setpriv", "--reuid", user or USER,
            "--regid=nogroup", "--clear-groups", "env", "-i", f"PATH={os.environ['PATH']}",
            *words(command)], **options))
        return self.processes[-1]

    def start(self, command: Command, user: str | None = None, **options: Any) -> Process:
        return self.plainly(["crag", "run", "--", *words(command)], user, **options)

    def crag(self, arguments: Command, user: str | None = None, check: bool = True) -> Process:
        return self.plainly(["crag", *words(arguments)], user).wait(check=check)

    def _report(self, name: str) -> Any:
        return json.loads(self.crag([name, "--json"], check=False).stdout)


class OwnHosts(Hosts):
    def __init__(self, namespaces: Sequence[str]) -> None:
        self.hosts: Sequence[OwnHost] = [OwnHost(name, number)
                                         for number, name in enumerate(namespaces, 1)]

    def down(self) -> None:
        self.end_programs()
        for host in self.hosts:
            host.crag("down")


@contextmanager
def namespaces(*letters: str) -> Iterator[list[str]]:
    """Each has only its loopback, which is up."""
    names = [f"own{SUFFIX or f'-{os.getpid()}'}-{letter}" for letter in letters]
    with ExitStack() as stack:
        for name in names:
            run(f"ip netns add {name}")
            stack.callback(run, f"ip netns delete {name}", check=False)
            run(f"ip -n {name} link set lo up")
        yield names


def join(names: Sequence[str], mtu: int) -> None:
    """Gives two namespaces a veth pair, `wire0`, with the lab's IPv4 addresses and offloads on."""
    run(f"ip -n {names[0]} link add wire0 type veth peer name wire0 netns {names[1]}")
    for number, name in enumerate(names, 1):
        run(f"ip -n {name} address add 192.0.2.{number}/24 dev wire0")
        run(f"ip -n {name} link set wire0 mtu {mtu} up")
    # The kernel notes a carrier up to a second late, and until then UCX ignores the device.
    wait_for(lambda: all("state UP" in run(f"ip -n {name} link show wire0").stdout
                         for name in names), "the veth pair to come up")


@contextmanager
def looped_host(eal: str = "", options: str = "") -> Iterator[OwnHost]:
    """Root's daemon on DPDK's ring port, which returns each frame without a copy."""
    with namespaces("ring") as names, Process([
            "ip", "netns", "exec", *names, "cragd", "--no-pci", "--no-telemetry", "--vdev",
            "net_ring0", *words(eal), "--", "--config", "/dev/null", "--allow", "all",
            "--address", "192.0.2.1/24", "--hairpin", *words(options)]) as daemon:
        host = OwnHost(names[0])
        try:
            daemon.wait_for_output("crag0 is active")
            yield host
        finally:
            while host.processes:
                host.processes.pop().kill()
            daemon.signal(signal.SIGTERM)
            daemon.wait(check=False)
