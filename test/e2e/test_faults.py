# SPDX-License-Identifier: BSD-3-Clause
"""Bad packets, dying processes and missing peers get a clear result and harm nobody else."""

import os
import random
import re
import signal
import struct
from dataclasses import replace
from socket import inet_aton

import pytest

import frames
from frames import Packet, inject
from lab import PERFTEST_PORT, wait_for
from verbs_check import PORT, Check, check

pytestmark = pytest.mark.lab(link="veth")

PEER_QPN, PEER_PSN, PINGPONG_QKEY = 0xabcdef, 0x100, 0x11111111
NOBODY, UNROUTABLE = "192.0.2.99", "198.51.100.1"
ENDLESS_MIX = "--scenarios mix --seconds 100 --qps 4"


def greeting(tmp_path, address, then=b""):
    """A socat address that says what rdma-core's pingpongs tell each other over TCP."""
    gid = bytes(10) + b"\xff\xff" + inet_aton(address)
    file = tmp_path / "greeting"
    file.write_bytes(f"0000:{PEER_QPN:06x}:{PEER_PSN:06x}:{gid.hex()}\0".encode() + then)
    return f"OPEN:{file},ignoreeof"


def qp_of(host, process):
    return next(qp for client in host.status()["clients"] if client["pid"] == process.pid
                for qp in client["qps"])


def start_pingpong(lab, program):
    server = lab.a.start(f"stdbuf -oL {program} -d crag0 -g 0")
    server.wait_for_port(PERFTEST_PORT)
    return server


def greet(lab, server, tmp_path, then=b""):
    """Until it hears "done", the server keeps a QP in RTS with receives posted, and is silent."""
    lab.b.start(["socat", "-u", greeting(tmp_path, lab.b.address, then),
                 f"TCP:{lab.a.address}:{PERFTEST_PORT}"])
    server.wait_until(lambda: qp_of(lab.a, server)["state"].upper() == "RTS", "connecting")


def first_send(lab, server):
    return Packet(lab.b.address, lab.a.address, qp_of(lab.a, server)["qpn"], PEER_PSN)


@pytest.fixture
def send(lab, tmp_path):
    """The SEND that an idle RC QP on host a expects next."""
    server = start_pingpong(lab, "ibv_rc_pingpong")
    greet(lab, server, tmp_path)
    return first_send(lab, server)


def inject_until(host, counter, *packets):
    """Returns the growth of all counters once the last packet has raised the given one."""
    before = host.stats()["counters"][counter]
    with host.counting() as grown:
        inject(host, *packets)
        wait_for(lambda: host.stats()["counters"][counter] > before, f"{counter} to grow", 10)
    return grown


def drops(grown):
    return {name: count for name, count in grown.items()
            if count and (name.startswith("drop_") or name == "rx_icrc_encapsulated")}


def verdict(lab, send, candidate):
    """The drops that a variant of `send` causes. It took effect if `send` is then a duplicate."""
    grown = inject_until(lab.a, "out_of_sequence", candidate, send, replace(send, psn=send.psn + 9))
    assert grown["duplicate_request"] == (0 if drops(grown) else 1)
    return drops(grown)


@pytest.mark.parametrize("offset, bits", [(frames.TTL, 0x7f), (frames.TOS, 3), (frames.FECN, 0x80)],
                         ids=["TTL", "ECN", "FECN"])
def test_what_a_switch_may_change_is_accepted(lab, send, offset, bits):
    assert verdict(lab, send, send.altered(offset, bits)) == {}


def test_an_empty_send_in_a_padded_frame_is_accepted(lab, send):
    assert verdict(lab, send, replace(send, body=b"")) == {}


@pytest.mark.parametrize("offset, bits, counter", [
    pytest.param(frames.IP_ID, 1, "rx_icrc_encapsulated", id="IP ID"),
    pytest.param(frames.PAYLOAD, 1, "rx_icrc_encapsulated", id="payload"),
    pytest.param(-1, 1, "rx_icrc_encapsulated", id="ICRC"),
    pytest.param(frames.IP_LENGTH, 1, "drop_malformed", id="IP length"),
    pytest.param(frames.UDP_LENGTH, 1, "drop_malformed", id="UDP length"),
])
def test_a_damaged_packet_is_dropped_and_counted(lab, send, offset, bits, counter):
    assert verdict(lab, send, send.altered(offset, bits)) == {counter: 1}


@pytest.mark.parametrize("fields, counter", [
    pytest.param({"cut": 12}, "drop_malformed", id="half a BTH"),
    pytest.param({"cut": 1}, "drop_malformed", id="no padding"),
    pytest.param({"opcode": frames.RC_WRITE_ONLY}, "drop_malformed", id="half a RETH"),
    pytest.param({"opcode": frames.RC_ACK}, "drop_malformed", id="ACK with payload"),
    pytest.param({"opcode": 0x1f}, "drop_malformed", id="reserved opcode"),
    pytest.param({"version": 1}, "drop_malformed", id="version"),
    pytest.param({"body": b"", "pad": 3}, "drop_malformed", id="more pad than payload"),
    pytest.param({"body": bytes(4100)}, "drop_malformed", id="beyond any MTU"),
    pytest.param({"pkey": 0x8001}, "drop_pkey", id="P_Key"),
    pytest.param({"qpn": 0}, "drop_unknown_qp", id="QPN"),
    pytest.param({"opcode": frames.UC_SEND_ONLY}, "drop_qp_type", id="transport"),
    pytest.param({"source": NOBODY}, "drop_address", id="source"),
    pytest.param({"destination": NOBODY}, "drop_address", id="destination"),
])
def test_a_wrong_packet_with_a_right_icrc_is_dropped_and_counted(lab, send, fields, counter):
    assert verdict(lab, send, replace(send, **fields)) == {counter: 1}


def test_a_qp_that_is_not_ready_drops(lab):
    early = first_send(lab, start_pingpong(lab, "ibv_rc_pingpong"))

    assert drops(inject_until(lab.a, "drop_qp_state", early)) == {"drop_qp_state": 1}


def test_only_the_datagram_with_a_wrong_qkey_is_dropped(lab, tmp_path):
    server = start_pingpong(lab, "ibv_ud_pingpong")
    greet(lab, server, tmp_path)
    right, wrong = (replace(first_send(lab, server), opcode=frames.UD_SEND_ONLY,
                            body=struct.pack("!II", qkey, PEER_QPN) + b"data")
                    for qkey in (PINGPONG_QKEY, PINGPONG_QKEY + 1))

    assert drops(inject_until(lab.a, "drop_qkey", right, wrong)) == {"drop_qkey": 1}


def test_random_packets_disturb_no_other_connection(lab, send):
    dice = random.Random(1)
    noise = [replace(send, opcode=opcode, psn=send.psn + dice.randrange(-2, 3),
                     pad=dice.randrange(4), body=dice.randbytes(4 * dice.randrange(12)))
             for opcode in range(256)]
    bystander = Check(lab.a, lab.b, ENDLESS_MIX).wait_until_mixing()

    inject_until(lab.a, "drop_pkey", *noise, replace(send, pkey=1))

    os.kill(bystander.client.pid, signal.SIGUSR1)
    bystander.finish()


@pytest.mark.parametrize("memory, user", [("heap", None), ("memfd", None), ("mix", "nobody")])
def test_a_client_killed_in_mid_transfer_leaves_nothing_and_disturbs_no_other(lab, memory, user):
    def pids():
        return [client["pid"] for client in lab.a.status()["clients"]]

    bystander = Check(lab.a, lab.b, ENDLESS_MIX).wait_until_mixing()
    wait_for(lambda: pids() == [bystander.server.pid], "earlier clients to go")
    objects = lab.a.status()["objects"]
    victim = Check(lab.a, lab.b, f"{ENDLESS_MIX} --memory {memory}", user, PORT + 1)
    victim.wait_until_mixing()
    assert lab.a.status()["objects"]["qp"] == objects["qp"] + 4

    victim.server.kill()

    wait_for(lambda: victim.server.pid not in pids() and lab.a.status()["objects"] == objects,
             "the victim's objects to be freed")
    assert victim.client.wait(check=False).returncode == 1
    os.kill(bystander.client.pid, signal.SIGUSR1)
    bystander.finish()


def test_killing_the_daemon_wakes_its_clients_and_a_restart_needs_no_clean_up(lab, tmp_path):
    watcher = lab.a.start("ibv_asyncwatch -d crag0")
    watcher.wait_for_output("async event FD")
    sleeper = start_pingpong(lab, "ibv_rc_pingpong -e")
    greet(lab, sleeper, tmp_path, then=b"done\0")
    sleeper.wait_for_output("remote address")

    lab.a.stop_daemon("KILL")

    watcher.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    assert sleeper.wait(check=False).returncode == 1
    lab.a.start_daemon()
    check(lab.a, lab.b, "--scenarios mix")


@pytest.mark.parametrize("address, error, missing", [
    (NOBODY, "transport retry counter exceeded", "neighbour"),
    (UNROUTABLE, f"no route leads to {UNROUTABLE}", "route"),
    ("192.0.2.2", "transport retry counter exceeded", "ack"),
], ids=["neighbour", "route", "ack"])
def test_an_unreachable_peer_fails_and_status_says_what_was_missing(lab, tmp_path, address, error,
                                                                    missing):
    lab.b.start(["socat", "-u", greeting(tmp_path, address),
                 f"TCP-LISTEN:{PERFTEST_PORT},reuseaddr"]).wait_for_port(PERFTEST_PORT)

    client = lab.a.run(f"ibv_rc_pingpong -d crag0 -g 0 {lab.b.address}", check=False)

    assert error in client.stderr
    qpn = int(re.search(r"local address:.* QPN (\w+)", client.stdout)[1], 16)
    [reason] = [each["reason"] for each in lab.a.status()["failures"] if each["qpn"] == qpn]
    assert missing in reason.lower()


@pytest.mark.lab(link="veth", options="--mtu 1500")
def test_a_link_mtu_of_1500_refuses_path_mtu_4096_and_carries_1024(lab):
    assert re.search(r"active_mtu:\s+1024", lab.a.run("ibv_devinfo -d crag0").stdout)

    refused = Check(lab.a, lab.b, "--mtu 4096").server.wait(check=False)

    assert "ibv_modify_qp: Invalid argument" in refused.stderr
    assert re.search("4096.*1500", refused.stderr + lab.a.log())
    check(lab.a, lab.b, "--scenarios mix --mtu 1024")
