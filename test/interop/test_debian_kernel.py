# SPDX-License-Identifier: BSD-3-Clause
"""Registered memory on Debian's own kernel, whose io_uring and userfaultfd can do less."""

import pytest

from lab import PERFTEST_PORT
from memory_cases import (AS_NOBODY, FOR_ANY_USER, NEITHER, NO_IO_URING, STALLS, run_mpi, run_suite,
                          run_ucx)
from perftest import sizes_measured

pytestmark = [pytest.mark.lab(link="veth"), pytest.mark.slow]

# With one CPU nobody sees a word while it is stored.
SUITES = [suite for suite in FOR_ANY_USER if suite != "words"]


@pytest.fixture
def host(dpdk_guest):
    return dpdk_guest.crag_host()


@pytest.mark.parametrize("under", ["", AS_NOBODY, f"{AS_NOBODY} {NO_IO_URING}"],
                         ids=["root", "nobody", "no io_uring"])
@pytest.mark.parametrize("suite", SUITES)
def test_suite(host, suite, under):
    run_suite(host, suite, under=under)


@pytest.mark.parametrize("suite", STALLS)
def test_a_page_that_never_comes_holds_up_only_its_owner(host, suite):
    host.run("modprobe fuse")

    run_suite(host, suite)


def test_pinned_pages_go_back_to_the_kernel(host):
    run_suite(host, "pins")


def test_memory_that_nothing_can_guard_is_refused(host):
    run_suite(host, "unguarded", under=f"{AS_NOBODY} {NEITHER}")


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_lat"])
def test_perftest(lab, host, program):
    command = f"{AS_NOBODY} {program} -d crag0 -F -u 18 -s 65536 -n 20"
    server = host.start(command)
    server.wait_for_port(PERFTEST_PORT)

    client = lab.a.run(f"{command} {host.address}")

    server.wait()
    assert sizes_measured(client.stdout) == [65536]


def test_ucx(lab, host):
    run_ucx(host, lab.a, "tag_bw", AS_NOBODY)


def test_mpi(host):
    run_mpi(host, AS_NOBODY)
