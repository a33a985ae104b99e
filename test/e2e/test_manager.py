# SPDX-License-Identifier: BSD-3-Clause
"""Where the connection manager meets the engines and the kernel, which no simulation shows."""

import json
import struct
from dataclasses import replace

import pytest

from frames import PAYLOAD, RC_SEND_ONLY, UD_SEND_ONLY, Packet, cm_request, inject
from lab import ON_SWITCH, ROCE_PORT, decode, run, wait_for

pytestmark = pytest.mark.lab(link="veth")

QKEY, REJ, RTU = 0x80010000, 0x12, 0x14


def reach(host, state):
    wait_for(lambda: any(cm_id["state"] == state for cm_id in host.status()["cm_ids"]), state)


def start_rping(lab, options=""):
    server = lab.a.start(f"rping -s -V {options}")
    reach(lab.a, "listening")
    return server, lab.b.start(f"rping -c -V -a {lab.a.address} {options}")


def test_the_first_data_establishes_a_connection_whose_rtu_is_lost(lab):
    # Bits from the UDP header on: the BTH's QP, and the MAD's attribute.
    run([*ON_SWITCH, "nft", f"""
        add table bridge rtu
        add chain bridge rtu cross {{ type filter hook forward priority 0; }}
        add rule bridge rtu cross udp dport {ROCE_PORT} @th,104,24 1 @th,352,16 {RTU} counter drop
        """])
    with lab.a.counting() as grown:
        for program in start_rping(lab, "-C 3"):
            program.wait()

    assert "packets 1 " in run([*ON_SWITCH, "nft", "list table bridge rtu"]).stdout
    assert (grown["cm_established"], grown["cm_retries"]) == (1, 0)
    run([*ON_SWITCH, "nft", "delete table bridge rtu"])


def test_an_answer_waits_for_its_neighbour(lab):
    [interface] = json.loads(lab.a.run("ip -j link show crag0").stdout)
    # b calls from an address that a has never seen, and gives it no ARP request to learn from.
    stranger = "192.0.2.60"
    lab.b.run(f"ip address add {stranger}/24 dev crag0")
    lab.b.run(f"ip neighbour replace {lab.a.address} lladdr {interface['address']} dev crag0")

    with lab.b.counting() as grown:
        refused = lab.b.run(f"rping -c -I {stranger} -a {lab.a.address}", check=False)

    assert "REJECTED, error 8" in refused.stderr
    assert grown["cm_retries"] == 0
    lab.b.run(f"ip neighbour delete {lab.a.address} dev crag0")
    lab.b.run(f"ip address delete {stranger}/24 dev crag0")


def test_a_daemon_that_is_stopped_disconnects_its_peers(lab):
    server, _ = start_rping(lab)
    reach(lab.a, "established")

    lab.b.stop_daemon()

    wait_for(lambda: "DISCONNECT EVENT" in server.stderr, "the server to hear of it")
    lab.b.start_daemon()


def test_ipv6_neighbours_can_be_resolved_as_soon_as_a_daemon_has_started(lab):
    lab.b.stop_daemon()
    lab.b.start_daemon()

    assert "tentative" not in lab.b.run("ip -6 address show crag0").stdout
    refused = lab.b.run(f"rping -c -a {lab.a.address6}", check=False)
    assert "REJECTED, error 8" in refused.stderr


def test_qp_1_checks_the_headers_before_the_manager_sees_a_message(lab):
    def body(qkey=QKEY):
        return struct.pack("!II4B12xH238x", qkey, 1, 1, 7, 2, 3, RTU)

    good = Packet(lab.b.address, lab.a.address, 1, 0, UD_SEND_ONLY, body=body())
    faults = {
        "rx_icrc_encapsulated": good.altered(PAYLOAD + 100, 1),
        "drop_pkey": replace(good, pkey=0x8001),
        "drop_qp_type": replace(good, opcode=RC_SEND_ONLY),
        "drop_qkey": replace(good, body=body(qkey=QKEY + 1)),
        "drop_mad_malformed": replace(good, body=body()[:-4]),
        "drop_address": replace(good, destination="192.0.2.99"),
    }
    seen = lab.a.stats()["counters"]["cm_rx_mads"]

    with lab.a.counting() as grown:
        inject(lab.a, *faults.values(), good)
        wait_for(lambda: lab.a.stats()["counters"]["cm_rx_mads"] > seen, "the good one")

    assert {name: grown[name] for name in faults} == dict.fromkeys(faults, 1)
    assert grown["cm_rx_mads"] == 1


def test_a_request_from_another_qp_is_answered_to_qp_1(lab, tmp_path):
    """A ConnectX-3 Pro sends so."""
    lab.a.run(f"crag ping -c 1 {lab.b.address}")
    seen = lab.b.stats()["counters"]["cm_rx_mads"]

    with lab.capture(tmp_path / "wire"):
        inject(lab.a, cm_request(lab.b.address, lab.a.address, 7, 99, source_qp=0x48))
        wait_for(lambda: lab.b.stats()["counters"]["cm_rx_mads"] > seen, "the answer")

    [[qp, message]] = decode(tmp_path / "wire", "infiniband.bth.destqp",
                             "infiniband.mad.attributeid", where=f"ip.src == {lab.a.address}")
    assert (int(qp, 0), int(message, 0)) == (1, REJ)
