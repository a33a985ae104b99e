# SPDX-License-Identifier: BSD-3-Clause
"""Connections when the network or the peer fails, in each version of RoCE, and by service."""

import errno
import signal
import struct

import pytest

from connections import caller, echo_server, last_lines, run_program
from frames import RC_ACK, RC_SEND_ONLY, UD_SEND_ONLY, Packet, inject
from lab import ON_SWITCH, decode, run, wait_for

pytestmark = pytest.mark.lab(link="veth", options="--roce-v1 --qos")

BOTH_VERSIONS = "udp port 4791 or ether proto 0x8915"
V1, V2 = "0x8915", "0x0800"
REQ, REP, RTU, DREQ, DREP = 0x10, 0x13, 0x14, 0x15, 0x16
NVME_OF, NVME_OF_DSCP = 4420, 26
# A DREQ is given up after eight tries of about a second.
BOUND = 20


def reasons(host):
    return " ".join(failure["reason"] for failure in host.status()["failures"])


# Without the offers, probes and SACKs of selective repeat.
STANDARD = "infiniband.bth.opcode < 0xd8 and not infiniband.mad.mgmtclass == 0x4c"


def frames_by_type(file):
    """For each EtherType, the CM messages in order, and the opcodes of all other packets."""
    found = {}
    for kind, opcode, message in decode(file, "eth.type", "infiniband.bth.opcode",
                                        "infiniband.mad.attributeid", where=STANDARD):
        messages, opcodes = found.setdefault(kind, ([], set()))
        if message:
            messages.append(int(message, 0))
        else:
            opcodes.add(int(opcode))
    return found


def test_a_wrong_address_is_an_error_and_status_says_what_was_missing(lab):
    unrouted = caller(lab.b, "203.0.113.9").wait(BOUND, check=False)
    assert "Network is unreachable" in unrouted.stderr
    assert "no route" in reasons(lab.b)

    nobody = caller(lab.b, "192.0.2.99").wait(BOUND, check=False)
    assert last_lines(nobody) == [f"ADDR_ERROR {-errno.ETIMEDOUT}"]
    assert "no neighbour" in reasons(lab.b)

    assert last_lines(caller(lab.b, lab.a.address).wait(BOUND, check=False)) == ["REJECTED 8"]


def test_a_route_through_an_interface_without_rdma_is_told_from_no_route(lab):
    lab.b.ip("link add plain up type veth peer name plain-peer",
             "address add 198.51.100.1/24 dev plain")

    elsewhere = caller(lab.b, "198.51.100.9").wait(BOUND, check=False)
    synchronous = lab.b.run("rdma_client -s 198.51.100.9", check=False)

    lab.b.ip("link delete plain")
    assert last_lines(elsewhere) == [f"ADDR_ERROR {-errno.ENODEV}"]
    assert "the route to 198.51.100.9 leaves from 198.51.100.1" in elsewhere.stderr
    assert "rdma_create_ep: No such device" in synchronous.stderr


@pytest.mark.slow
def test_disconnecting_gives_up_on_a_silent_peer_and_connecting_outlasts_it(lab):
    echo_server(lab.a, lab.a.address)
    connected = caller(lab.b, lab.a.address, options="-w")

    with lab.dropping(100) as dropped:
        connecting = caller(lab.b, lab.a.address)
        wait_for(lambda: dropped() >= 2, "the request's second try")
        connected.signal(signal.SIGUSR1)
        connected.wait_for_output("flushed")
        assert "DISCONNECTED" not in connected.stdout

        assert last_lines(connected.wait(BOUND)) == [f"DISCONNECTED {-errno.ETIMEDOUT}"]
    assert "did not answer" in reasons(lab.b)
    assert "ESTABLISHED 0" in connecting.wait(BOUND).stdout


def test_malformed_and_stray_mads_are_counted_and_disturb_nobody(lab):
    def mad(version=1, kind=7, message=RTU, size=256):
        header = struct.pack("!4B12xH6x", version, kind, 2, 3, message)
        return Packet(lab.b.address, lab.a.address, 1, 0, UD_SEND_ONLY,
                      body=struct.pack("!II", 0x80010000, 1) + header.ljust(size, b"\1"))

    malformed = [mad(version=9), mad(kind=3), mad(message=0x99), mad(size=100), mad(size=1024),
                 mad(message=REQ)]
    server = echo_server(lab.a, lab.a.address)
    bystander = caller(lab.b, lab.a.address, options="-w")
    strays = lab.a.stats()["counters"]["drop_mad_unexpected"]

    with lab.a.counting() as grown:
        inject(lab.a, *malformed, mad())
        wait_for(lambda: lab.a.stats()["counters"]["drop_mad_unexpected"] > strays, "the stray")

    assert (grown["drop_mad_malformed"], grown["drop_mad_unexpected"]) == (len(malformed), 1)
    assert last_lines(server) == ["ESTABLISHED 0"]
    bystander.signal(signal.SIGUSR1)
    assert last_lines(bystander.wait()) == ["DISCONNECTED 0"]


@pytest.mark.slow
def test_a_thousand_reconnects_and_then_a_new_daemon_meet_no_stale_connection(lab):
    server = echo_server(lab.a, lab.a.address)

    with lab.a.counting() as grown:
        caller(lab.b, lab.a.address, options="-n 1000").wait()
        survivor = caller(lab.b, lab.a.address, options="-w -n 50")
        lab.b.stop_daemon("KILL")
        survivor.wait_for_output("DEVICE_REMOVAL 0\nflushed\n")
        lab.b.start_daemon()
        survivor.signal(signal.SIGUSR1)
        survivor.wait()

    assert server.stdout.count("ESTABLISHED") == grown["cm_established"] == 1050
    assert grown["cm_stale_connections"] == grown["cm_rejects_sent"] == 0


def test_a_killed_server_is_disconnected_by_its_daemon(lab):
    server = echo_server(lab.a, lab.a.address)
    client = caller(lab.b, lab.a.address, options="-w")

    server.kill()

    assert last_lines(client.wait(BOUND), 2) == ["DISCONNECTED 0", "flushed"]


def test_rping_to_the_hosts_own_address_works_with_the_link_down(lab):
    def set_link(state, port):
        run([*ON_SWITCH, "ip", "link", "set", "port-a", state])
        wait_for(lambda: port in lab.a.run("ibv_devinfo -d crag0").stdout, port)

    set_link("down", "PORT_DOWN")
    run_program("rping", lab.a, lab.a, lab.a.address)
    set_link("up", "PORT_ACTIVE")


@pytest.mark.not_on_a_socket("it cannot send from an address that has gone")
def test_both_ends_hear_of_an_address_removed_under_their_connection(lab):
    doomed = "192.0.2.50"
    lab.a.run(f"ip address add {doomed}/24 dev crag0")
    wait_for(lambda: doomed in lab.a.run("ibv_devinfo -v -d crag0").stdout, "its GID")
    server = echo_server(lab.a, "0.0.0.0")
    victim, bystander = (caller(lab.b, to, options="-w") for to in (doomed, lab.a.address))

    lab.a.run(f"ip address delete {doomed}/24 dev crag0")

    assert last_lines(victim.wait(BOUND), 2) == ["DISCONNECTED 0", "flushed"]
    server.wait_for_output(f"ADDR_CHANGE 0\nDISCONNECTED {-errno.EADDRNOTAVAIL}\n")
    bystander.signal(signal.SIGUSR1)
    assert last_lines(bystander.wait(), 2) == ["flushed", "DISCONNECTED 0"]


@pytest.mark.not_on_a_socket("it cannot carry RoCE v1")
def test_one_listener_serves_v1_and_v2_side_by_side(lab, tmp_path):
    echo_server(lab.a, lab.a.address)

    with lab.capture(tmp_path / "wire", BOTH_VERSIONS):
        clients = [caller(lab.b, lab.a.address, options=f"-w {more}") for more in ("-r v1", "")]
        assert sorted(cm_id["type"] for cm_id in lab.a.status()["cm_ids"]
                      if cm_id["state"] == "established") == ["v1", "v2"]
        for client in clients:
            client.signal(signal.SIGUSR1)
            client.wait()

    whole_life = ([REQ, REP, RTU, DREQ, DREP], {RC_SEND_ONLY, RC_ACK})
    assert frames_by_type(tmp_path / "wire") == {V1: whole_life, V2: whole_life}


@pytest.mark.not_on_a_socket("it cannot carry RoCE v1")
def test_discovery_falls_back_on_v1_only_if_v2_is_not_answered(lab, tmp_path):
    echo_server(lab.a, lab.a.address)

    with lab.capture(tmp_path / "both", BOTH_VERSIONS):
        caller(lab.b, lab.a.address, options="-r discover").wait()
    with lab.dropping(100) as dropped, lab.capture(tmp_path / "v1", BOTH_VERSIONS):
        caller(lab.b, lab.a.address, options="-r discover").wait(BOUND)
        assert dropped() == 2

    assert frames_by_type(tmp_path / "both").keys() == {V2}
    assert frames_by_type(tmp_path / "v1")[V1] == ([REQ, REP, RTU, DREQ, DREP],
                                                   {RC_SEND_ONLY, RC_ACK})


def test_the_policy_marks_its_service_and_no_other(lab, tmp_path):
    def marks(name):
        """Of the data, as the CM's own messages may still come from an earlier connection."""
        return {(source, int(dscp)) for source, dscp in decode(
            tmp_path / name, "ip.src", "ip.dsfield.dscp", where="infiniband.bth.destqp != 1")}

    for name, port in ("service", NVME_OF), ("other", NVME_OF + 100):
        with lab.capture(tmp_path / name):
            run_program("rping", lab.a, lab.b, lab.a.address, options=f"-p {port}")
    echo_server(lab.a, lab.a.address, NVME_OF)
    with lab.capture(tmp_path / "chosen"):
        caller(lab.b, lab.a.address, NVME_OF, f"-t {46 << 2}").wait()

    assert marks("service") == {(host.address, NVME_OF_DSCP) for host in lab.hosts}
    assert marks("other") == {(host.address, 0) for host in lab.hosts}
    # A program's own choice outranks the policy of its host, and not that of the other.
    assert marks("chosen") == {(lab.b.address, 46), (lab.a.address, NVME_OF_DSCP)}
