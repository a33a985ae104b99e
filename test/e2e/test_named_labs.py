# SPDX-License-Identifier: BSD-3-Clause
"""CRAG_LAB gives a lab a name, so that it can be up beside others."""

import json
import os

import pytest

from lab import PERFTEST_PORT, Process, run

PINGPONG = "ibv_rc_pingpong -d crag0 -g 0 -e -n 20"


@pytest.mark.parametrize("name", ["../lab", "two words", "a,b", "a\nb", "é", "x" * 33])
def test_a_bad_name_is_refused(name):
    refused = run(["env", f"CRAG_LAB={name}", "crag-lab", "down"], check=False)

    assert refused.returncode == 2
    assert "CRAG_LAB takes up to 32 letters, digits, '-' and '_', not " in refused.stderr


def test_a_refusal_names_the_lab_in_its_cure():
    refused = run("env CRAG_LAB=never-up crag-lab log a", check=False)

    assert "no lab named never-up is up: start one with CRAG_LAB=never-up crag-lab up" in (
        refused.stderr)


@pytest.mark.parametrize("link", ["memif", "veth"])
def test_a_named_lab_works_beside_another_and_ends_alone(lab, link):
    other = f"env CRAG_LAB={f'beside-{os.getpid()}':_<32} crag-lab"
    run(f"{other} up --link {link} -- --idle sleep")
    try:
        with lab.a.counting() as here, Process(f"{other} exec a {PINGPONG}") as server:
            server.wait_for_port(PERFTEST_PORT)
            run(f"{other} exec b {PINGPONG} {lab.a.address}")
        there = json.loads(run(f"{other} exec a crag stats --json").stdout)["counters"]
    finally:
        run(f"{other} down")

    assert (here["rx_send_requests"], there["rx_send_requests"]) == (0, 20)
    assert "20 iters in" in lab.pair(PINGPONG)[1].stdout


def test_each_lab_has_its_own_names_and_the_last_removes_the_run_folder():
    listings = run(["unshare", "--mount", "bash", "-ec", """
        mount -t tmpfs tmpfs /run
        trap 'for name in "" a; do CRAG_LAB=$name crag-lab down; done' EXIT
        for step in " up" "a up" " down" "a down"; do
            CRAG_LAB=${step% *} crag-lab ${step#* }
            echo $(shopt -s nullglob; cd /run; echo cra[g] crag/lab* netns/*)
        done"""], env={**os.environ, "LC_ALL": "C"}).stdout

    assert listings.splitlines() == [
        "crag crag/lab netns/crag-a netns/crag-b",
        "crag crag/lab crag/lab-a netns/crag-a netns/crag-a-a netns/crag-a-b netns/crag-b",
        "crag crag/lab-a netns/crag-a-a netns/crag-a-b",
        ""]
