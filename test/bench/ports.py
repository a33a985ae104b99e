# SPDX-License-Identifier: BSD-3-Clause
"""The hosts on which the ports that the kernel keeps are measured."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench.crag import brief_lab, require
from bench.machine import cpus, kernel_hosts
from bench.peers import tcp_gbps
from lab import ON_SWITCH, Lab, run
from own_daemons import OwnHosts

af_packet = partial(brief_lab, link="veth")


@contextmanager
def shared() -> Iterator[Lab]:
    with brief_lab(link="shared") as lab:
        drivers = {host.status()["port"]["driver"] for host in lab.hosts}
        require(drivers == {"af_xdp"}, f"the shared ports run on {drivers}: {lab.a.log()}")
        yield lab


@contextmanager
def sockets() -> Iterator[OwnHosts]:
    """An ordinary user's `crag up`, on the hosts and the CPUs that UCX has."""
    hosts = OwnHosts(kernel_hosts())
    try:
        for host, cpu in zip(hosts.hosts, cpus()):
            host.plainly(f"taskset -c {cpu} crag up").wait()
        yield hosts
    finally:
        hosts.down()


def start_seconds() -> float:
    kernel_hosts()
    began = time.monotonic()
    with sockets() as hosts:
        return (time.monotonic() - began) / len(hosts.hosts)


def tcp_beside_shared_gbps(with_daemons: bool, offloads: bool = False) -> float:
    """With `offloads`, the bridge passes TCP on in frames of 64 KiB, until XDP forbids that."""
    with shared() as lab:
        for host in [] if with_daemons else lab.hosts:
            host.stop_daemon()
        for host in lab.hosts if offloads else []:
            run([*ON_SWITCH, *f"ethtool -K port-{host.name} tx on tso on gso on".split()],
                check=not with_daemons)
        return tcp_gbps([f"ip netns exec {host.namespace}" for host in lab.hosts])
