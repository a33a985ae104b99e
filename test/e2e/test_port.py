# SPDX-License-Identifier: BSD-3-Clause
"""What programs and the network learn of the port: its events, its groups and its sysfs entry."""

import os
import re
from ipaddress import ip_address

import pytest

from lab import ON_SWITCH, Process
from verbs_check import ipv6_gid

pytestmark = pytest.mark.lab(link="veth")

# The kinds of record in a report of IGMPv3 or MLDv2.
LEAVE, JOIN = 3, 4


@pytest.fixture
def watcher(lab):
    process = lab.a.start("ibv_asyncwatch -d crag0")
    process.wait_for_output("async event FD")
    return process


def events(watcher):
    return re.findall(r"IBV_EVENT_(\w+) \(\d+\), port 1$", watcher.stdout, re.M)


def test_adding_and_removing_an_address_raise_gid_change(lab, watcher):
    for count, verb in enumerate(["add", "delete"], 1):
        lab.a.run(f"ip address {verb} 192.0.2.77/24 dev crag0")

        watcher.wait_until(lambda: events(watcher).count("GID_CHANGE") >= count, "the event")
        assert ("192.0.2.77" in lab.a.run("ibv_devinfo -v").stdout) == (verb == "add")


def test_the_port_going_down_and_up_raises_an_event_each(lab, watcher):
    lab.a.run("ip link set crag0 down")
    watcher.wait_for_output("IBV_EVENT_PORT_ERR")
    assert "PORT_DOWN" in lab.a.run("ibv_devinfo").stdout

    lab.a.run("ip link set crag0 up")
    watcher.wait_for_output("IBV_EVENT_PORT_ACTIVE")
    assert "PORT_ACTIVE" in lab.a.run("ibv_devinfo").stdout

    assert [name for name in events(watcher) if name != "GID_CHANGE"] == ["PORT_ERR", "PORT_ACTIVE"]
    # The kernel has dropped the IPv6 address, which the next test expects.
    lab.a.stop_daemon()
    lab.a.start_daemon()


@pytest.mark.parametrize("group", ["239.1.2.3", "ff05::1:2:3"], ids=["igmp", "mld"])
def test_a_member_joins_on_the_wire_hears_another_host_and_leaves_when_it_dies(lab, group):
    gids = f"{ipv6_gid(lab.a)} {group}" if ":" in group else f"0 ::ffff:{group}"

    def reported(kind):
        record = bytes([kind, 0, 0, 0]) + ip_address(group).packed
        return lambda: record in wire.output()

    with Process([*ON_SWITCH, "dumpcap", "-q", "-i", "port-a", "-w", "-",
                  "-f", "igmp or ip6 dst ff02::16"]) as wire:
        wire.wait_for_output("File:")
        member = lab.a.start(f"verbs-group join {gids}")
        member.wait_until(reported(JOIN), "the report of the join")
        lab.b.run(f"verbs-group send {gids}")
        member.wait_for_output("the datagram is right")
        assert not reported(LEAVE)()

        member.kill()
        wire.wait_until(reported(LEAVE), "the report of leaving")


def test_sysfs_names_the_interface_and_keeps_every_class(lab):
    assert lab.a.run("ls /sys/class/infiniband/crag0/device/net").stdout == "crag0\n"
    assert lab.a.run("cat /sys/class/infiniband/crag0/device/net/crag0/mtu").stdout == "4200\n"
    assert lab.a.run("cat /sys/class/infiniband/crag0/ports/1/pkeys/0").stdout == "0xffff\n"
    assert set(lab.a.run("ls /sys/class").stdout.split()) == set(os.listdir("/sys/class"))
    assert not os.path.exists("/sys/class/infiniband/crag0")
