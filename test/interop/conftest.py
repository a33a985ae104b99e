# SPDX-License-Identifier: BSD-3-Clause
"""Guests on the lab's bridge. The tests of a group share one boot, until one of them fails."""

import pytest

from guest import DPDK_NICS, HOT_NIC, Guest, fetch_kernel


@pytest.fixture
def boot(lab, labs, tmp_path_factory):
    def booted(dpdk_nics=()):
        if not labs.guest:
            fetch_kernel()
            labs.guest = Guest(lab, tmp_path_factory.mktemp("guest"), dpdk_nics)
            labs.guest.start("true").wait(timeout=300)
        assert labs.guest.dpdk_nics == dpdk_nics, "the tests of a group must want the same guest"
        return labs.guest

    return booted


@pytest.fixture
def guest(boot):
    return boot()


@pytest.fixture
def dpdk_guest(boot):
    """A guest that also has NICs for cragd: see Guest.crag_host."""
    guest = boot((*DPDK_NICS, HOT_NIC))
    yield guest
    for host in guest.crag_hosts.values():
        print(f"log of the daemon on {host.name}:\n{host.log()}")
        while host.processes:
            host.processes.pop().kill()
