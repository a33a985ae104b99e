# SPDX-License-Identifier: BSD-3-Clause
"""An engine with a core of its own, and its clients, leave the kernel out of the data path."""

import re

import pytest

from lab import PERFTEST_PORT


def system_calls(host, log, messages):
    """Of a whole run of ib_write_bw, between two processes on one host."""
    command = f"ib_write_bw -d crag0 -F -s 64 --noPeak -n {messages}"
    server = host.start(command)
    server.wait_for_port(PERFTEST_PORT)
    # Reading the clock is a system call on machines whose clock source has no vDSO.
    host.run(f"strace -f -o {log} -e trace=!clock_gettime,gettimeofday {command} {host.address}")
    server.wait()
    return len(re.findall(r"^\d+ +\w+\(", log.read_text(), re.M))


@pytest.mark.lab(link="veth", nodes=1, options="--idle spin")
def test_posting_and_polling_make_no_system_call(lab, tmp_path):
    with lab.a.counting() as grown:
        few, many = (system_calls(lab.a, tmp_path / "calls", count) for count in (100, 20_000))

    assert grown["rx_write_requests"] == 20_100
    assert 0 < many < few + 20
