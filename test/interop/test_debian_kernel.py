# SPDX-License-Identifier: BSD-3-Clause
"""Registered memory on Debian's own kernel, whose io_uring and userfaultfd can do less."""

import pytest

from lab import PERFTEST_PORT
from memory_cases import AS_NOBODY, NEITHER, NO_IO_URING, STALLS, run_mpi, run_suite, run_ucx
from perftest import sizes_measured

pytestmark = [pytest.mark.lab(link="veth"), pytest.mark.slow, pytest.mark.xdist_group("dpdk_guest")]

# Each case takes seconds here, so these are the ones that depend most on the kernel.
SOME = [
    ("root", "replaced", "by_munmap"),
    ("nobody", "replaced", "@(by_a_file|by_madv_dontneed|by_pages_*|in_part_*|under_*)"),
    ("nobody", "processes", "@(after_*|one_that_is_not_*)"),
    ("nobody", "read_only", "@(mprotect_*|constants_*)"),
    ("nobody", "reuse", "amid_*"),
    ("nobody", "ways", "@(the_heap_*|a_region_across_*)"),
    ("no io_uring", "replaced", "by_@(munmap|mremap_of_the_*|madv_*|brk|the_next_*|pages_*)"),
    ("no io_uring", "read_only", "mprotect_does_*"),
    ("neither", "unguarded", "*"),
    ("root", "pins", "end_with_the_@(region|process)"),
]
UNDER = {"root": "", "nobody": AS_NOBODY, "no io_uring": f"{AS_NOBODY} {NO_IO_URING}",
         "neither": f"{AS_NOBODY} {NEITHER}"}


@pytest.fixture
def host(dpdk_guest):
    return dpdk_guest.crag_host()


@pytest.mark.parametrize("who, suite, cases", SOME,
                         ids=[f"{who}-{suite}" for who, suite, _ in SOME])
def test_cases(host, who, suite, cases):
    run_suite(host, suite, under=UNDER[who], cases=cases)


@pytest.mark.parametrize("suite, cases", [("userfaultfd", "under_a_@(write|registration)"),
                                          ("fuse", "under_a_@(write|shared_region)")], ids=STALLS)
def test_a_page_that_never_comes_holds_up_only_its_owner(host, suite, cases):
    host.run("modprobe fuse")

    run_suite(host, suite, cases=cases)


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_lat"])
def test_perftest(lab, host, program):
    command = f"{AS_NOBODY} {program} -d crag0 -F -u 18 -s 65536 -n 20"
    server = host.start(command)
    server.wait_for_port(PERFTEST_PORT)

    client = lab.a.run(f"{command} {host.address}")

    server.wait()
    assert sizes_measured(client.stdout) == [65536]


@pytest.mark.soak
def test_ucx(lab, host):
    run_ucx(host, lab.a, "tag_bw", AS_NOBODY)


@pytest.mark.soak
def test_mpi(host):
    run_mpi(host, AS_NOBODY)
