# SPDX-License-Identifier: BSD-3-Clause
"""Crag against Linux Soft-RoCE, with each as the server and as the client."""

import re

import pytest

import connections
import rsockets
from guest import IPV4_GID, IPV6_GID, Guest
from lab import PERFTEST_PORT
from selftest import ROWS, listen, rows_of
from verbs_check import check, ipv6_gid

pytestmark = pytest.mark.lab(link="veth,shared,udp", nodes=3)

# The guest is emulated, and may stand still for a long time on a busy machine.
SLOW_PEER = "--events --ack-timeout 18 --max-size 70000 --rounds 2"


@pytest.fixture(params=["crag-serves", "softroce-serves"])
def sides(request, lab, guest):
    """The server and the client."""
    return (lab.a, guest) if request.param == "crag-serves" else (guest, lab.a)


def gid_options(sides, option, of_crag=0, of_guest=IPV4_GID):
    return [f"{option} {of_guest if isinstance(side, Guest) else of_crag}" for side in sides]


def run_pair(sides, command, gid_option):
    server, client = sides
    own = gid_options(sides, gid_option)
    serving = server.start(f"{command} {own[0]}")
    serving.wait_for_port(PERFTEST_PORT)
    calling = client.start(f"{command} {own[1]} {server.address}").wait()
    return serving.wait(), calling


def test_every_byte_on_rc(lab, sides):
    # Both sides send and receive in either role, so the second run is given other work.
    seed, mtu = (1, 1024) if sides[0] is lab.a else (2, 4096)

    with lab.a.counting() as grown:
        check(*sides, f"{SLOW_PEER} --qps 2 --seed {seed} --mtu {mtu}",
              own=gid_options(sides, "--gid"))

    assert grown["drop_malformed"] == grown["rx_icrc_encapsulated"] == 0
    # Linux drops the offer of selective repeat, and sends nothing back.
    assert grown["sr_offers"] and not grown["sr_agreements"] and not grown["drop_mad_malformed"]


@pytest.mark.slow
def test_every_byte_while_frames_are_lost(lab, guest):
    """Crag's early resends and repeated NAKs meet a peer that knows nothing of them."""
    sides = (lab.a, guest)
    # Not `mix`: Soft-RoCE's fence waits for later READs too, so it cannot resend a fenced request.
    scenarios = "sizes,atomics,scatter,unsignalled,read-back"

    with lab.a.counting() as grown, lab.dropping(2):
        check(*sides, f"--events --ack-timeout 15 --max-size 70000 --scenarios {scenarios}",
              own=gid_options(sides, "--gid"))

    assert grown["early_resends"] and grown["packet_seq_err"] and grown["out_of_sequence"]


@pytest.mark.slow
@pytest.mark.parametrize("index, driver", [(1, "af_xdp"), (2, "udp")])
def test_every_byte_and_rping_on_a_port_that_the_kernel_keeps(lab, guest, index, driver):
    host = lab.hosts[index]
    assert host.status()["port"]["driver"] == driver

    with host.counting() as grown:
        for sides, gids in ((host, guest), ()), ((guest, host), (ipv6_gid(host), IPV6_GID)):
            check(*sides, f"{SLOW_PEER} --scenarios mix,ud --mtu 4096",
                  own=gid_options(sides, "--gid", *gids))
            connections.run_program("rping", *sides, sides[0].address)

    assert grown["drop_malformed"] == grown["rx_icrc_encapsulated"] == 0


@pytest.mark.parametrize("transport", ["uc", "ud", "srq"])
def test_every_byte_on_the_other_transports(sides, transport):
    check(*sides, f"{SLOW_PEER} --qps 2 --scenarios {transport}", own=gid_options(sides, "--gid"))


def test_every_byte_over_ipv6(lab, guest):
    sides = (lab.a, guest)

    check(*sides, f"{SLOW_PEER} --scenarios mix,ud",
          own=gid_options(sides, "--gid", ipv6_gid(lab.a), IPV6_GID))


@pytest.mark.parametrize("transport", ["rc", "uc", "ud", "srq"])
def test_pingpong(sides, transport):
    for side in run_pair(sides, f"ibv_{transport}_pingpong -e -n 50", "-g"):
        assert "50 iters in" in side.stdout


def test_ib_write_bw(sides):
    _, client = run_pair(sides, "ib_write_bw -F -s 16384 -n 100 -t 16 -u 18", "-x")

    assert re.search(r"^ 16384\s+100\s+\d", client.stdout, re.M)


@pytest.mark.parametrize("family", ["address", "address6"], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("program", ["rping", "ucmatose", "udaddy"])
def test_rdma_cm(sides, program, family):
    connections.run_program(program, *sides, getattr(sides[0], family))


@pytest.mark.slow
@pytest.mark.parametrize("mode", rsockets.MODES)
def test_rstream(lab, sides, mode):
    with lab.a.counting() as grown:
        rsockets.stream(*sides, sides[0].address, mode)

    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= rsockets.SIZE * rsockets.TRANSFERS


def test_ib_write_bw_by_rdma_cm(sides):
    command = "ib_write_bw -R -F -s 16384 -n 100 -t 16"

    output = connections.run_pair(*sides, command, f"{command} {sides[0].address}")

    assert re.search(r"^ 16384\s+100\s+\d", output, re.M)


@pytest.mark.parametrize("family", ["address", "address6"], ids=["ipv4", "ipv6"])
def test_crag_ping(lab, guest, family):
    output = lab.a.run(f"crag ping --timeout 20 {getattr(guest, family)}").stdout

    assert output.count("answer in") == 3
    assert "MTU 4096: IP packets of 4184 bytes pass both ways" in output


@pytest.mark.slow
def test_selftest_with_a_listener_that_has_no_daemon(lab, guest):
    listener, command = listen(guest, guest.address)

    output = lab.a.run(f"{command} -s 0 -W 10").stdout

    assert rows_of(output) == ROWS and "PASSED" in output
    assert "Device: rxe0, which is not Crag's" in listener.wait().stdout
