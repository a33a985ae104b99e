# SPDX-License-Identifier: BSD-3-Clause
"""Debian's own programs, unmodified, between two lab hosts."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from perftest import sizes_measured

BOTH_LINKS = pytest.mark.parametrize(
    "link", [pytest.param(link, marks=pytest.mark.lab(link=link)) for link in ("memif", "veth")])
ALL_SIZES = [2**power for power in range(1, 24)]


def test_devinfo_shows_an_active_roce_port(lab):
    output = lab.a.run("ibv_devinfo -v -d crag0").stdout

    for line in (r"hca_id:\s+crag0", r"state:\s+PORT_ACTIVE", r"active_mtu:\s+4096",
                 r"link_layer:\s+Ethernet", r"GID\[ +0\]:\s+::ffff:192\.0\.2\.1, RoCE v2"):
        assert re.search(line, output)


@pytest.mark.parametrize("waiting", ["", "-e"], ids=["polling", "events"])
def test_rc_pingpong(lab, waiting):
    with lab.a.counting() as grown:
        both = lab.pair(f"ibv_rc_pingpong -d crag0 -g 0 -n 200 -s 4096 -m 1024 {waiting}")

    for side in both:
        assert "200 iters in" in side.stdout
    assert grown["rx_packets"] >= 200 * 4
    assert grown["tx_packets"] >= 200 * 4


@pytest.mark.slow
@pytest.mark.parametrize("figure", ["bw", "lat"])
def test_perftest_at_every_size(lab, figure):
    """Side by side, since perftest spends most of its time calibrating its clock for each size."""
    def measure(operation, port):
        return lab.pair(f"ib_{operation}_{figure} -d crag0 -F -a -n 10 -p {port}", port=port,
                        timeout=180)[1]

    with lab.a.counting() as grown, ThreadPoolExecutor() as pool:
        clients = list(pool.map(measure, ["send", "write", "read"], [18515, 18516, 18517]))

    for client in clients:
        assert sizes_measured(client.stdout) == ALL_SIZES
    for operation in ("send", "write", "read"):
        assert grown[f"rx_{operation}_requests"] >= 10 * len(ALL_SIZES)
    assert grown["rx_packets"] + grown["tx_packets"] >= 3 * 10 * sum(ALL_SIZES) // 4096


@pytest.mark.parametrize("figure", ["bw", "lat"])
@pytest.mark.parametrize("atomic", ["FETCH_AND_ADD", "CMP_AND_SWAP"])
def test_perftest_atomics(lab, atomic, figure):
    with lab.a.counting() as grown:
        _, client = lab.pair(f"ib_atomic_{figure} -d crag0 -F -A {atomic} -n 200")

    assert sizes_measured(client.stdout) == [8]
    assert grown["rx_packets"] >= 200


def test_perftest_without_privilege(lab):
    with lab.a.counting() as grown:
        _, client = lab.pair("ib_write_bw -d crag0 -F -s 65536 -n 200", user="nobody")

    assert sizes_measured(client.stdout) == [65536]
    assert grown["rx_write_requests"] >= 200


@BOTH_LINKS
def test_ping_and_tcp_share_the_port(lab, link, tmp_path):
    sent, received = tmp_path / "sent", tmp_path / "received"
    sent.write_bytes(random.Random(1).randbytes(4 << 20))

    for address in (lab.a.address, lab.a.address6):
        ping = lab.b.run(f"ping -n -c 1 -w 20 -M do -s 4152 {address}")
        assert f"4160 bytes from {address}" in ping.stdout
    lab.pair(f"socat -u TCP-LISTEN:5000,reuseaddr CREATE:{received}",
             f"socat -u OPEN:{sent} TCP:{lab.a.address}:5000", port=5000)

    assert received.read_bytes() == sent.read_bytes()


@pytest.mark.parametrize("depth", [
    16, pytest.param(128, marks=pytest.mark.lab(options="--read-depth 128"))])
def test_programs_are_offered_the_read_depth_of_a_connectx_unless_it_is_raised(lab, depth):
    limits = lab.a.run("ibv_devinfo -v -d crag0").stdout

    assert re.findall(r"max_qp_(?:init_)?rd_atom:\s+(\d+)", limits) == [str(depth)] * 2
