# SPDX-License-Identifier: BSD-3-Clause
"""fio's rdma engine and qperf. Both connect through rdma_cm, from a process that they fork."""

import re

import pytest

pytestmark = pytest.mark.slow

BLOCKS = 64
FIO = f"fio --name=crag --ioengine=rdma --port=8998 --bs=64k --size={BLOCKS * 64}k"
VERIFY = "--verify=pattern --verify_state_save=0 --verify_pattern="
QPERF_PORT = 19765


def fio_pair(lab, verb, served="", sent=""):
    """Returns the server, once it has ended, and the client."""
    server = lab.a.start(f"stdbuf -oL {FIO} --rw=read --iodepth=16 {served}")
    server.wait_for_output("waiting for connection")
    client = lab.b.start(f"{FIO} --hostname={lab.a.address} --rw=write --verb={verb} {sent} "
                         "--do_verify=0")
    return server.wait(check=False), client


@pytest.mark.parametrize("verb", ["write", "read", "send"])
def test_fio(lab, verb):
    """fio can verify only what is sent."""
    verify = f"{VERIFY}0x0123456789abcdef" if verb == "send" else ""

    with lab.a.counting() as grown:
        for side in fio_pair(lab, verb, verify, verify):
            assert "err= 0" in side.wait().stdout

    assert grown[f"rx_{verb}_requests"] >= BLOCKS


def test_fio_would_notice_a_wrong_pattern(lab):
    server, _ = fio_pair(lab, "send", f"{VERIFY}0x11", f"{VERIFY}0x22")

    assert server.returncode
    assert "bad pattern" in server.stderr


@pytest.mark.parametrize("test, operation", [
    ("rc_bw", "send"), ("rc_bi_bw", "send"), ("rc_lat", "send"),
    ("rc_rdma_read_bw", "read"), ("rc_rdma_read_lat", "read"),
    ("rc_rdma_write_bw", "write"), ("rc_rdma_write_lat", "write"),
    ("rc_rdma_write_poll_lat", "write"),
    ("rc_compare_swap_mr", "atomic"), ("rc_fetch_add_mr", "atomic"),
    ("ver_rc_compare_swap", "atomic"), ("ver_rc_fetch_add", "atomic"),
])
def test_qperf(lab, test, operation):
    """Those named ver_ check every result."""
    lab.a.start("qperf").wait_for_port(QPERF_PORT)

    with lab.a.counting() as grown:
        client = lab.b.run(f"qperf {lab.a.address} -cm1 -t 1 -to 30 {test}")

    assert re.search(rf"^{test}:\n +(bw|latency|msg_rate) += +[\d.]*[1-9]", client.stdout), client
    assert grown[f"rx_{operation}_requests"] > 0
