# SPDX-License-Identifier: BSD-3-Clause
"""The two ports on an interface that the kernel keeps: AF_XDP, and a UDP socket."""

import json
import os
import re
import signal
import struct
from pathlib import Path

import pytest

from connections import run_program
from frames import PAYLOAD, UD_SEND_ONLY, Packet, inject
from lab import ON_SWITCH, ROCE_PORT, run, wait_for
from own_daemons import OwnHost
from probe import QKEY, Echo, datagrams, gid_index
from verbs_check import check, ipv6_gid

# Host a is on AF_XDP, b on a socket, and c on af_packet.
pytestmark = pytest.mark.lab(link="shared,udp,veth", nodes=3)

SHORT = "--scenarios mix --rounds 1 --max-size 70000 --events"
EITHER_PORT = pytest.mark.parametrize("index", [0, 1], ids=["shared", "udp"])


def program_of(host):
    [link] = json.loads(host.run("ip -j link show wire0").stdout)
    return link.get("xdp", {}).get("prog", {}).get("id")


def kernel_counter(host, name):
    return json.loads(host.run(f"nstat -jazs {name}").stdout)["kernel"][name]


def datagram(lab, host, echo, **fields):
    return Packet(lab.hosts[2].address, host.address, echo.qpn, 0, UD_SEND_ONLY, pad=2,
                  body=struct.pack("!II", QKEY, 2) + b"is anybody there?\0\0\0", **fields)


def cragd(host, options):
    return ["cragd", "--no-pci", "--no-telemetry", "--", "--config", "/dev/null", "--socket",
            f"{host.socket}.other", *options.split()]


def taken_by_queue(host):
    return [int(n) for n in re.findall(r"rx_queue_\d+_xdp_redirect: (\d+)",
                                       host.run("ethtool -S wire0").stdout)]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("pair", ["ab", "ac", "bc"])
def test_every_byte_between_each_two_kinds_of_port(lab, pair, version):
    server, client = (lab.hosts["abc".index(name)] for name in pair)
    own = [f"--gid {ipv6_gid(host) if version == 6 else 0}" for host in (server, client)]

    with server.counting() as one, client.counting() as other:
        check(server, client, f"{SHORT} --scenarios mix,ud --mtu 4096 --qps 2", own=own)

    for grown in one, other:
        assert grown["drop_malformed"] == grown["rx_icrc_encapsulated"] == 0


@EITHER_PORT
def test_the_device_has_the_interfaces_identity_and_makes_none(lab, index):
    host = lab.hosts[index]
    port = host.status()["port"]

    assert (port["name"], port["driver"]) == ("wire0", ["af_xdp", "udp"][index])
    assert port["mac"] == host.run("cat /sys/class/net/wire0/address").stdout.strip()
    assert host.run("ls /sys/class/net").stdout.split() == ["lo", "wire0"]
    assert host.run("cat /sys/class/infiniband/crag0/ports/1/gid_attrs/ndevs/0").stdout == "wire0\n"


@EITHER_PORT
def test_the_mtu_and_the_addresses_follow_the_interface(lab, index):
    host, peer = lab.hosts[index], lab.hosts[2]
    added = f"192.0.2.{50 + index}"
    host.ip("link set wire0 mtu 1500", f"address add {added}/24 dev wire0")
    gid_index(host, added)

    assert re.search(r"active_mtu:\s+1024", host.run("ibv_devinfo").stdout)
    host.ip("link set wire0 mtu 4200")
    assert re.search(r"active_mtu:\s+4096", host.run("ibv_devinfo").stdout)
    run_program("rping", host, peer, added)

    host.ip(f"address delete {added}/24 dev wire0")


@EITHER_PORT
def test_raw_packet_qps_are_neither_advertised_nor_made(lab, index):
    def advertises(host):
        shown = host.run("ibv_devinfo -v").stdout
        return {word in shown for word in ("SUPPORT_RAW_PACKET", "MANAGED_FLOW", "RAW_IP_CSUM")}

    host = lab.hosts[index]
    refused = host.run("raw_ethernet_bw --client -B 02:00:00:00:00:01 -E 02:00:00:00:00:02 -n 5",
                       check=False)

    assert (advertises(host), advertises(lab.hosts[2])) == ({False}, {True})
    assert "has no raw packet QPs" in refused.stderr + host.log()


@EITHER_PORT
def test_any_ip_id_is_taken_and_a_flipped_bit_is_not(lab, index):
    host = lab.hosts[index]
    echo = Echo(host)
    good = [datagram(lab, host, echo, ip_id=number) for number in (0, 1, 0x8000, 0xfedc)]
    bad = [good[3].altered(PAYLOAD + offset, 1 << offset % 8) for offset in range(8, 24)]
    short = [datagram(lab, host, echo, cut=cut) for cut in (1, 32, 40)]

    with host.counting() as grown:
        inject(host, *bad, *short, *good)
        wait_for(lambda: len(datagrams(echo.process)) == len(good), "the good datagrams")

    assert (grown["rx_icrc_encapsulated"], grown["drop_malformed"]) == (len(bad), len(short))


def test_the_kernel_gets_all_but_the_devices_roce(lab):
    echo = Echo(lab.a)
    own = datagram(lab, lab.a, echo)
    to_another_host = Packet(lab.hosts[2].address, "198.51.100.7", 2, 0)
    # The other port, the fragment and the other protocol each look like RoCE in all else.
    others = [own.altered(23, 1), own.altered(6, 0x20), own.altered(9, 0x80), to_another_host]
    before = kernel_counter(lab.a, "IpInReceives")

    with lab.a.counting() as grown:
        inject(lab.a, *others, own)
        wait_for(lambda: datagrams(echo.process), "the device's own datagram")

    assert kernel_counter(lab.a, "IpInReceives") - before == len(others)
    assert grown["rx_packets"] == 1


def test_a_socket_takes_nothing_from_another_interface(lab):
    echo = Echo(lab.b)
    packet = bytes(datagram(lab, lab.b, echo))[28:]

    with lab.b.counting() as grown:
        lab.b.run(["/usr/bin/python3", "-c", "from socket import *; socket(AF_INET, SOCK_DGRAM)"
                   f".sendto({packet!r}, ('127.0.0.1', {ROCE_PORT}))"])
        wait_for(lambda: lab.b.stats()["nic"]["rx_errors"], "the datagram to be dropped")

    assert grown["rx_packets"] == 0


def test_a_stopped_or_killed_daemon_leaves_the_host_its_network(lab):
    def ping():
        lab.b.run(f"ping -n -q -c 20 -i 0.002 -w 20 {lab.a.address}")

    assert program_of(lab.a)
    os.kill(lab.a.status()["pid"], signal.SIGSTOP)
    flood = f"socat -u -b 4000 /dev/zero,readbytes={20 << 20} UDP:{lab.a.address}:{ROCE_PORT}"
    lab.hosts[2].run(flood)
    ping()

    lab.a.stop_daemon("KILL")
    wait_for(lambda: not program_of(lab.a), "the program to go")
    ping()
    lab.a.start_daemon()
    run_program("rping", lab.a, lab.b, lab.a.address)


def test_every_queue_is_served_also_one_that_comes_later(lab):
    def set_queues(count):
        lab.a.run(f"ethtool -L wire0 rx {count}")
        run([*ON_SWITCH, "ethtool", "-L", "port-a", "tx", count])

    def all_queues_carry_data():
        check(lab.a, lab.hosts[2], f"{SHORT} --qps 32 --ack-timeout 18")
        taken = taken_by_queue(lab.a)
        return len(taken) > 1 and all(taken)

    queues = len(taken_by_queue(lab.a))
    assert all_queues_carry_data()
    lab.a.stop_daemon()
    set_queues(1)
    lab.a.start_daemon()

    set_queues(queues)

    assert all_queues_carry_data()


@pytest.mark.parametrize("mode", ["xdpdrv", "xdpgeneric"])
def test_somebody_elses_program_is_named_and_left(lab, mode):
    [foreign] = Path("/usr/lib").glob("*/bpf/xsk_def_xdp_prog.o")
    lab.a.ip("link add other up type veth peer name far",
             f"link set other {mode} object {foreign} section xdp")

    refused = lab.a.run(cragd(lab.a, "--port other"), check=False)

    shown = lab.a.run("ip link show other").stdout
    lab.a.ip("link delete other")
    assert refused.returncode == 1
    [number] = re.findall(r"somebody else's XDP program \(xsk_def_prog, id (\d+)\)", refused.stderr)
    assert f"id {number} " in shown


def test_an_interface_without_xdp_gets_a_socket_and_its_end_ends_the_daemon(lab):
    host = lab.hosts[2]
    host.ip("link add other up type bridge")
    daemon = host.start(cragd(host, "--port other --roce-v1"))
    daemon.wait_for_output("crag0 is on other (udp)")

    host.ip("link delete other")

    assert daemon.wait(check=False).returncode == 1
    for words in ("using a UDP socket, which cannot carry RoCE v1, because its driver has no XDP",
                  "its interface has been deleted"):
        assert words in daemon.stderr


def test_a_program_that_xdp_takes_the_port_from_is_named(lab):
    host = lab.hosts[2]
    host.start(f"socat -u UDP-RECV:{ROCE_PORT} -")
    wait_for(lambda: str(ROCE_PORT) in host.run("ss -uan").stdout, "socat to bind")
    host.ip("link add other up type veth peer name far")

    daemon = host.start(cragd(host, "--port other"))

    daemon.wait_for_output(f"although UDP port {ROCE_PORT} is taken by a program of user root")
    host.ip("link delete other")
    daemon.wait(check=False)


def test_frames_that_a_queueing_discipline_drops_are_lost_and_hold_up_no_others(lab):
    lab.a.run(f"ping -c 1 -w 20 {lab.b.address}")
    lab.a.run("tc qdisc add dev wire0 root pfifo limit 0")

    with lab.a.counting() as grown:
        caller = lab.a.start(f"crag ping {lab.b.address}")
        caller.wait_until(lambda: lab.a.stats()["nic"]["tx_errors"], "a frame to be lost")

    lab.a.run("tc qdisc delete dev wire0 root")
    assert grown["drop_tx_stalled"] == 0


def test_under_a_service_manager_the_daemon_waits_for_its_interface_to_be_set_up(lab, tmp_path):
    host = lab.hosts[2]
    daemon = host.start(["env", f"NOTIFY_SOCKET={tmp_path}/manager", *cragd(host, "--port late")])
    daemon.wait_for_output("waiting for late")

    host.ip("link add late up type veth peer name far", "link set far up",
            "address add 203.0.113.1/24 dev late")

    daemon.wait_for_output("crag0 is on late (af_xdp)")
    host.ip("link delete late")
    daemon.wait(check=False)


def test_a_user_cannot_start_a_daemon_that_xdp_would_starve(lab):
    refused = OwnHost(lab.a.namespace).crag("up", check=False)

    assert refused.returncode == 1 and f"port {ROCE_PORT} is taken by" in refused.stderr


@pytest.mark.parametrize("options, words", [
    ("--port wire9", "there is no such interface"),
    ("--port wire0 --address 192.0.2.9/24", "crag0 has the addresses of wire0"),
    ("--port wire0 --mac 02:00:00:00:00:09", "crag0 has the MAC of wire0"),
    ("--port wire0,lo --bond", "bond cannot join wire0"),
])
def test_a_setting_that_does_not_suit_a_shared_port_is_refused(lab, options, words):
    refused = lab.a.run(cragd(lab.a, options), check=False)

    assert refused.returncode and words in refused.stderr, str(refused)


def test_check_asks_nothing_of_a_shared_port_but_its_interface(lab):
    found = lab.a.run("crag check --config /dev/null --port wire0").stdout
    missing = lab.a.run("crag check --config /dev/null --port udp:wire9", check=False)

    assert "Crag shares wire0, which is up" in found and "4200 allows RoCE MTU 4096" in found
    assert "WARN" not in found
    assert missing.returncode == 1 and "there is no interface wire9" in missing.stdout


@pytest.mark.lab(link="shared,udp", impair="loss=2%,delay=50us")
def test_net_impair_stands_in_front_of_both(lab):
    with lab.a.counting() as a, lab.b.counting() as b:
        check(lab.a, lab.b, SHORT)

    assert a["out_of_sequence"] and b["out_of_sequence"]
