# SPDX-License-Identifier: BSD-3-Clause
"""Debian's programs for UC, UD, shared receive queues, XRC and timestamps, between two hosts."""

import re

import pytest

ROUNDS = 200


@pytest.mark.parametrize("waiting", ["", "-e"], ids=["polling", "events"])
@pytest.mark.parametrize("transport", ["uc", "ud", "srq", "xsrq"])
def test_pingpong(lab, transport, waiting):
    with lab.a.counting() as grown:
        both = lab.pair(f"ibv_{transport}_pingpong -d crag0 -g 0 -n {ROUNDS} {waiting}")

    for side in both:
        assert ("success" if transport == "xsrq" else f"{ROUNDS} iters in") in side.stdout
    assert grown["rx_send_requests"] >= ROUNDS


def test_pingpong_with_timestamps(lab):
    for side in lab.pair(f"ibv_rc_pingpong -d crag0 -g 0 -n {ROUNDS} -t"):
        least, average, most = (
            float(re.search(rf"{figure} receive completion clock cycles = (\S+)", side.stdout)[1])
            for figure in ("Min", "Average", "Max"))

        # Cycles are nanoseconds, and these lie between one receive and the next.
        assert 0 < least <= average <= most < 60e9


@pytest.mark.parametrize("option", ["-c UC", "-c UD", "-c XRC", "--use-srq"])
def test_ib_send_bw(lab, option):
    with lab.a.counting() as grown:
        both = lab.pair(f"ib_send_bw -d crag0 -F -s 4096 -n {ROUNDS} {option}")

    for side in both:
        assert re.search(rf"^ 4096\s+{ROUNDS}\s+\d", side.stdout, re.M)
    assert grown["rx_send_requests"] == ROUNDS
