# SPDX-License-Identifier: BSD-3-Clause
"""Guests on the lab's bridge. The tests of a module share one boot."""

import pytest

from guest import DPDK_NICS, Guest, fetch_kernel


@pytest.fixture(scope="module")
def guests():
    fetch_kernel()
    booted = []
    yield booted
    for guest in booted:
        guest.stop()


def boot(lab, guests, folders, dpdk_nics):
    """The same one for every test, unless a failure has taken its lab down."""
    if not guests or guests[-1].lab is not lab or guests[-1].dpdk_nics != dpdk_nics:
        while guests:
            guests.pop().stop()
        guests.append(Guest(lab, folders.mktemp("guest"), dpdk_nics))
        guests[-1].start("true").wait(timeout=180)
    return guests[-1]


@pytest.fixture
def guest(lab, guests, tmp_path_factory):
    return boot(lab, guests, tmp_path_factory, ())


@pytest.fixture
def dpdk_guest(lab, guests, tmp_path_factory):
    """A guest that also has NICs for cragd: see Guest.crag_host."""
    guest = boot(lab, guests, tmp_path_factory, DPDK_NICS)
    yield guest
    for host in guest.crag_hosts.values():
        print(f"log of the daemon on {host.name}:\n{host.log()}")
        while host.processes:
            host.processes.pop().kill()
