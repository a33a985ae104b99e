# SPDX-License-Identifier: BSD-3-Clause
"""Debian's rdma_cm programs, unmodified, and the suites of cm-api."""

import re

import pytest

from connections import PINGS, PROGRAMS, run_pair, run_program
from lab import wait_for
from perftest import result_rows
from verbs_check import ipv6_gid

BOTH_FAMILIES = pytest.mark.parametrize("family", ["address", "address6"], ids=["ipv4", "ipv6"])


def measured(perftest, size):
    return (size, 200) in result_rows(perftest)


@BOTH_FAMILIES
@pytest.mark.parametrize("program", PROGRAMS)
def test_program(lab, program, family):
    with lab.b.counting() as grown:
        run_program(program, lab.a, lab.b, getattr(lab.a, family))

    assert grown["cm_rx_mads"] and grown["rx_send_requests"]
    assert not any(count for name, count in grown.items() if name.startswith("drop_mad"))


def test_rping_without_privilege_and_with_a_qp_of_its_own(lab):
    with lab.b.counting() as grown:
        run_program("rping", lab.a, lab.b, lab.a.address, user="nobody", options="-q")

    assert grown["rx_read_requests"] == grown["rx_write_requests"] == PINGS


def test_mckey(lab):
    mckey = "stdbuf -oL mckey -m 239.1.2.3 -C 10 -b"
    receiver = lab.a.start(f"{mckey} {lab.a.address}")
    receiver.wait_for_output("joined")

    lab.b.run(f"{mckey} {lab.b.address} -s")

    assert "data transfers complete" in receiver.wait().stdout


@pytest.mark.parametrize("test, size", [
    ("write_bw", 65536), ("read_bw", 65536), ("send_bw -c UD", 2048), ("send_lat", 2),
    ("atomic_lat", 8)])
def test_perftest_connects_by_rdma_cm(lab, test, size):
    perftest = f"ib_{test} -d crag0 -R -F -n 200" + ("" if "atomic" in test else f" -s {size}")

    assert measured(run_pair(lab.a, lab.b, perftest, f"{perftest} {lab.a.address}"), size)


def test_perftest_over_ipv6(lab):
    server, client = (f"ib_write_bw -d crag0 -F -n 200 -x {ipv6_gid(host)}" for host in lab.hosts)

    _, calling = lab.pair(server, f"{client} {lab.a.address}")

    assert measured(calling.stdout, 65536)
    assert calling.stdout.count("GID: 32:01:13:184:") == 2


@pytest.mark.parametrize("family, user", [("address", "root"), ("address6", "nobody")])
def test_every_call(lab, family, user):
    api = lab.a.run(f"env CM_ADDRESS={getattr(lab.a, family)} cm-api --jobs 1 --color=never", user)

    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", api.stderr), str(api)
    wait_for(lambda: not lab.a.status()["cm_ids"], "the cases' ids to be freed")
