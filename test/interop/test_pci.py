# SPDX-License-Identifier: BSD-3-Clause
"""cragd in the guest, whose kernel has what a test machine's may lack: VFIO and VLANs."""

import os
import signal
import struct

import pytest

from connections import run_program
from frames import UD_SEND_ONLY, Packet, inject
from guest import DPDK_NICS, HOT_NIC
from lab import decode, wait_for
from probe import QKEY, Echo, datagrams, gid_index
from raw_packets import check_corruption, check_offloads
from verbs_check import Check, check

pytestmark = [pytest.mark.slow, pytest.mark.lab(link="veth"), pytest.mark.xdist_group("dpdk_guest")]

SLOW = "--events --ack-timeout 18 --max-size 70000 --rounds 1 --timeout 45"


@pytest.mark.parametrize("nic, driver", zip(DPDK_NICS, ["net_virtio", "net_e1000_em"]))
def test_a_pci_nic_is_taken_over_through_vfio(lab, dpdk_guest, nic, driver, tmp_path):
    host = dpdk_guest.crag_host(nic)
    assert driver in host.log() and "hugepages reported" not in host.log()

    with lab.capture(tmp_path / "wire", f"udp and src {host.address}"):
        counts = check(lab.a, host, f"{SLOW} --mtu 4096 --scenarios mix")
    assert not host.stats()["counters"]["drop_malformed"]

    assert counts["mix"] >= 256
    checksums = decode(tmp_path / "wire", "ip.checksum.status")
    assert len(checksums) > 100 and all(status == ["1"] for status in checksums)


@pytest.mark.parametrize("nic, pause", zip(DPDK_NICS, ["unsupported", "rx"]))
def test_status_shows_what_the_nic_took_on(lab, dpdk_guest, nic, pause):
    port = dpdk_guest.crag_host(nic).status()["port"]

    assert (port["offloads"]["ipv4_checksum"], port["pause"]) == ("software", pause)


def test_a_nic_that_the_kernel_holds_is_left_to_it(lab, dpdk_guest):
    refused = dpdk_guest.start(["bash", "-c", """
        pci=$(readlink -f /sys/class/net/eth0 | grep -o '0000:..:..\\..' | tail -n 1)
        exec cragd -a "$pci" -- --config /dev/null"""]).wait(check=False)

    assert refused.returncode == 1
    assert "still bound to the kernel's" in refused.stdout


def test_the_start_names_the_package_that_an_e810_lacks(lab, dpdk_guest):
    warned = dpdk_guest.start(["unshare", "--mount", "bash", "-ec", """
        mount -t tmpfs tmpfs /sys/bus/pci
        [[ ! -d /lib/firmware ]] || mount -t tmpfs tmpfs /lib/firmware
        mkdir -p /sys/bus/pci/devices/0000:3b:00.0 && cd "$_"
        echo 0x8086 >vendor && echo 0x1592 >device && ln -s ../../drivers/vfio-pci driver
        exec cragd -a 3b:00.0 --iova-mode=none -- --config /dev/null"""]).wait(check=False)

    assert "needs /lib/firmware/intel/ice/ddp/ice.pkg" in warned.stdout


def test_rping_on_a_vlan_is_tagged_with_its_services_priority(lab, dpdk_guest, tmp_path):
    server, client = (dpdk_guest.crag_host(nic) for nic in DPDK_NICS)
    addresses = "203.0.113.1", "203.0.113.2"
    for host, address in zip((server, client), addresses):
        host.ip("link add link crag0 name crag0.300 up type vlan id 300",
                f"address add {address}/24 dev crag0.300")

    with lab.capture(tmp_path / "wire", "net 203.0.113.0/24 or vlan"):
        run_program("rping", server, client, addresses[0], options="-p 4420")

    arp = decode(tmp_path / "wire", "vlan.id", where=f"arp.src.proto_ipv4 == {addresses[0]}")
    assert arp and all(row == ["300"] for row in arp)
    rows = decode(tmp_path / "wire", "ip.src", "vlan.id", "vlan.priority",
                  "infiniband.mad.attributeid", where="infiniband")
    assert {(source, vlan, priority, bool(mad)) for source, vlan, priority, mad in rows} == {
        (address, "300", "3", is_mad) for address in addresses for is_mad in (True, False)}


def test_the_nic_follows_a_new_mac_of_crag0(lab, dpdk_guest):
    host = dpdk_guest.crag_host("e1000e")
    host.ip("link set crag0 address 02:c7:a6:00:01:02")
    lab.a.ip("neighbour flush dev crag0")

    _, answer = Echo(lab.a).ask(host, lab.a.address)

    assert answer == f"ipv4 0 {lab.a.address} {host.address}"


@pytest.mark.parametrize("kind, vlan, subnet", [
    ("ipvlan mode l2", "", "10.0.1"), ("macvlan", "", "10.0.2"), ("macvlan", "400", "10.0.3")])
def test_rping_between_children_of_two_nics(lab, dpdk_guest, tmp_path, kind, vlan, subnet):
    hosts = [dpdk_guest.crag_host(nic) for nic in DPDK_NICS]
    for number, host in enumerate(hosts, 1):
        if vlan:
            host.ip(f"link add link crag0 name crag0.{vlan} up type vlan id {vlan}")
        host.ip(f"link add child link crag0{vlan and '.'}{vlan} up type {kind}",
                f"address add {subnet}.{number}/24 dev child")

    with lab.capture(tmp_path / "wire", "udp or vlan"):
        run_program("rping", *hosts, f"{subnet}.1")

    mac = hosts[0].run("cat /sys/class/net/child/address").stdout.strip()
    for host in hosts:
        host.ip("link delete child")
    rows = decode(tmp_path / "wire", "eth.src", "vlan.id",
                  where=f"infiniband and ip.src == {subnet}.1")
    assert {tuple(row) for row in rows} == {(mac, vlan)}


def test_rping_from_an_ipvlan_that_does_no_arp(lab, dpdk_guest):
    server, client = (dpdk_guest.crag_host(nic) for nic in DPDK_NICS)
    client.ip("link add child link crag0 up type ipvlan mode l3",
              "address add 10.0.4.2/24 dev child")
    server.ip("address add 10.0.4.1/32 dev crag0", f"route add 10.0.4.2 via {client.address}")

    run_program("rping", server, client, "10.0.4.1")

    client.ip("link delete child")
    server.ip("address delete 10.0.4.1/32 dev crag0")


def test_a_vlan_carries_tagged_data_and_keeps_other_vlans_out(lab, dpdk_guest, tmp_path):
    one, other = (dpdk_guest.crag_host(nic) for nic in DPDK_NICS)
    for host, address in (one, "198.51.100.1"), (other, "198.51.100.2"):
        host.ip("link add link crag0 name crag0.100 up type vlan id 100",
                f"address add {address}/24 dev crag0.100")
    here, there = gid_index(one, "198.51.100.1"), gid_index(other, "198.51.100.2")
    echo = Echo(one)

    with lab.capture(tmp_path / "wire", "vlan"):
        heard, answer = echo.ask(other, "198.51.100.1", f"-g {there} -s 5")
        check(one, other, f"{SLOW} --scenarios atomics", own=(f"--gid {here}", f"--gid {there}"))

    assert heard == f"ipv4 {here} 198.51.100.2 198.51.100.1"
    assert answer == f"ipv4 {there} 198.51.100.1 198.51.100.2"
    assert ["100"] in decode(tmp_path / "wire", "vlan.id", where="arp")
    data = decode(tmp_path / "wire", "vlan.id", "vlan.priority", "infiniband.bth.opcode",
                  where="infiniband")
    assert data[0] == ["100", "5", str(UD_SEND_ONLY)]
    assert len(data) > 10 and {(vlan, priority) for vlan, priority, _ in data[1:]} == {("100", "0")}

    packet = Packet("198.51.100.2", "198.51.100.1", echo.qpn, 0, UD_SEND_ONLY, pad=2,
                    body=struct.pack("!II", QKEY, 2) + b"is anybody there?\0\0\0")
    with one.counting() as grown:
        for vlan in 200, None, 100:
            inject(one, packet, vlan=vlan)
        wait_for(lambda: len(datagrams(echo.process)) > 1, "the datagram of VLAN 100")
    assert (grown["drop_address"], grown["rx_send_requests"]) == (2, 1)


@pytest.mark.parametrize("nic, segmenter", zip(DPDK_NICS, ["nic", "software"]))
def test_a_raw_qp_uses_the_offloads_that_the_nic_has(lab, dpdk_guest, nic, segmenter, tmp_path):
    host = dpdk_guest.crag_host(nic)
    offloads = host.status()["port"]["offloads"]
    assert (offloads["large_send"], offloads["tx_checksums"]) == (segmenter, "nic")

    grown = check_offloads(lab, host, tmp_path / "wire")

    assert (grown["tx_nic_large_sends"] >= 2) == (segmenter == "nic")
    assert not grown["drop_offload_refused"]


def test_a_corrupted_checksum_clears_the_flag_on_a_nic_that_checks(lab, dpdk_guest):
    host = dpdk_guest.crag_host("e1000e")
    assert host.status()["port"]["offloads"]["rx_checksums"] == "nic"

    check_corruption(lab.b, host)


def test_vmxnet3_is_reset_under_traffic_and_then_unplugged(lab, dpdk_guest):
    host = dpdk_guest.crag_host(HOT_NIC)
    assert "net_vmxnet3" in host.log()
    watcher = host.start("stdbuf -oL ibv_asyncwatch -d crag0")
    mix = "--events --ack-timeout 18 --max-size 70000 --mtu 4096 --scenarios mix --seconds 100"
    traffic = Check(host, lab.a, mix).wait_until_mixing()

    host.daemon.signal("USR1")

    host.daemon.wait_for_output("asked for a reset")
    before = lab.a.stats()["counters"]["rx_packets"]
    traffic.client.wait_until(lambda: lab.a.stats()["counters"]["rx_packets"] > before + 100,
                              "the traffic going on")
    os.kill(traffic.client.pid, signal.SIGUSR1)
    traffic.finish()
    watcher.wait_for_output("async event FD")

    dpdk_guest.unplug()

    assert host.daemon.wait(check=False).returncode == 1
    assert "its NIC has been removed" in host.log()
    watcher.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    dpdk_guest.start(["bash", "-c", """
        while [[ -e /sys/bus/pci/devices/${DPDK_PCI##* } ]]; do sleep 0.1; done"""]).wait()
