# SPDX-License-Identifier: BSD-3-Clause
"""Which pages a key reaches, and who waits for them. `verbs-memory --list` names the cases."""

import re
from pathlib import Path

import pytest

from lab import run, wait_for
from memory_cases import FOR_ANY_USER, NEITHER, NO_IO_URING, STALLS, run_suite
from perftest import sizes_measured

USERS = pytest.mark.parametrize("user", ["root", "nobody"])
PINNED_OR_NOT = pytest.mark.parametrize("under", ["", NO_IO_URING], ids=["pinned", "no io_uring"])


def run_and_leave_nothing(host, *arguments):
    output = run_suite(host, *arguments)

    def all_given_back():
        status = host.status()
        return not any(status["objects"].values()) and not any(
            "pinned-memory" in user["quotas"] for user in status["users"])

    wait_for(all_given_back, "the cases' objects and pinned memory to be given back")
    return output


def need(file):
    if not Path(file).exists():
        pytest.skip(f"this machine has no {file}")


def test_no_suite_is_left_out():
    listed = re.findall(r"^(\w+): \d+ tests?$", run("verbs-memory --list").stdout, re.M)

    assert set(listed) == {*FOR_ANY_USER, *STALLS, "pins", "unguarded", "large"}


@pytest.mark.parametrize("user, under", [
    pytest.param("root", "", id="root"), pytest.param("nobody", "", id="nobody"),
    pytest.param("nobody", NO_IO_URING, id="nobody, no io_uring"),
    pytest.param("root", NO_IO_URING, id="root, no io_uring", marks=pytest.mark.slow)])
@pytest.mark.parametrize("suite", [*FOR_ANY_USER, pytest.param("large", marks=pytest.mark.slow)])
def test_suite(lab, suite, user, under):
    run_and_leave_nothing(lab.a, suite, user, under)


@PINNED_OR_NOT
@pytest.mark.parametrize("suite", STALLS)
def test_a_page_that_never_comes_holds_up_only_its_owner(lab, suite, under):
    if suite == "fuse":
        need("/dev/fuse")

    run_and_leave_nothing(lab.a, suite, "root", under)


def test_pinned_pages_go_back_to_the_kernel(lab):
    need("/proc/kpageflags")

    run_and_leave_nothing(lab.a, "pins")


@USERS
def test_memory_that_nothing_can_guard_is_refused_with_the_cure(lab, user):
    output = run_and_leave_nothing(lab.a, "unguarded", user, NEITHER)

    assert "io_uring" in output and "userfaultfd" in output


@pytest.mark.parametrize("program", [
    "ib_write_bw", *(pytest.param(each, marks=pytest.mark.slow)
                     for each in ("ib_read_bw", "ib_send_lat"))])
def test_perftest_without_io_uring(lab, program):
    _, client = lab.pair(f"{NO_IO_URING} {program} -d crag0 -F -s 65536 -n 200", user="nobody")

    assert sizes_measured(client.stdout) == [65536]


@pytest.mark.lab(engines=2)
@pytest.mark.slow
@PINNED_OR_NOT
@pytest.mark.parametrize("suite", ["replaced", "reuse", "ways"])
def test_across_two_engines(lab, suite, under):
    run_and_leave_nothing(lab.a, suite, "nobody", under)


@pytest.mark.lab(link="veth", nodes=1)
@pytest.mark.slow
def test_a_daemon_that_is_refused_io_uring(lab, labs):
    lab.a.stop_daemon()
    run("refusing io_uring crag-lab start a")

    for suite in ("replaced", "read_only"):
        run_and_leave_nothing(lab.a, suite, "nobody", "env VERBS_UNPINNED=1")
    labs.down()
