# SPDX-License-Identifier: BSD-3-Clause
"""A PCI NIC's receive interrupt wakes an engine that sleeps."""

import pytest

from lab import wait_for

pytestmark = [pytest.mark.lab(link="veth"), pytest.mark.slow, pytest.mark.xdist_group("dpdk_guest")]

PINGS = 10


def interrupts(guest):
    rows = [line.split() for line in guest.start("cat /proc/interrupts").wait().stdout.splitlines()]
    return sum(int(count) for row in rows if row[-1].startswith("vfio")
               for count in row[1:] if count.isdigit())


def test_each_frame_for_a_sleeping_engine_raises_an_interrupt(lab, dpdk_guest):
    host = dpdk_guest.crag_host()
    wait_for(lambda: host.status()["engines"][0]["idle"] == "sleep", "the engine to sleep")
    assert host.status()["engines"][0]["wakeup"] == "interrupt"
    before = interrupts(dpdk_guest)

    lab.a.run(f"ping -c {PINGS} -i 0.2 -w 30 {host.address}")

    assert interrupts(dpdk_guest) - before >= PINGS / 2
