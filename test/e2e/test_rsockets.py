# SPDX-License-Identifier: BSD-3-Clause
"""Debian's rsocket programs, and socket programs under its librspreload."""

import json
import random

import pytest

from bundles import public_folder
from connections import run_pair, start_server
from rsockets import MODES, SIZE, TRANSFERS, preloaded, stream

DATA = random.Random(1).randbytes(3_000_001)


@pytest.fixture
def files():
    with public_folder() as folder:
        folder.chmod(0o777)
        (folder / "in").write_bytes(DATA)
        yield folder


@pytest.mark.parametrize("program, mode, family", [
    *(("rstream", mode, "address") for mode in MODES),
    ("rstream", "non-blocking", "address6"),
    ("riostream", "blocking", "address"),
    ("riostream", "non-blocking", "address"),
])
def test_a_stream_verifies_its_data(lab, program, mode, family):
    with lab.b.counting() as grown:
        stream(lab.a, lab.b, getattr(lab.a, family), mode, program, "nobody")

    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= SIZE * TRANSFERS


@pytest.mark.lab(link="veth", ports=2)
@pytest.mark.parametrize("mode", ["blocking", "non-blocking"])
@pytest.mark.not_on_a_socket("a host has only one")
def test_an_rsocket_finds_the_second_device(lab, monkeypatch, mode):
    def second_device():
        return json.loads(lab.a.run("crag status --json crag1").stdout)

    monkeypatch.setattr(lab.a, "status", second_device)

    stream(lab.a, lab.b, second_device()["gids"][0]["address"], mode)

    counters = json.loads(lab.b.run("crag stats --json crag1").stdout)["counters"]
    assert counters["rx_bytes"] >= SIZE * TRANSFERS


def test_rcopy(lab, files):
    start_server(lab.a, "rcopy")

    with lab.b.counting() as grown:
        lab.b.run(f"rcopy {files}/in {lab.a.address}:{files}/out")

    assert (files / "out").read_bytes() == DATA
    assert grown["tx_bytes"] >= len(DATA)


@pytest.mark.slow
def test_iperf3_under_librspreload(lab):
    """Its server waits with select, on sockets that it has accepted."""
    size, iperf3 = 16 << 20, f"{preloaded()} iperf3"

    with lab.b.counting() as grown:
        report = run_pair(lab.a, lab.b, f"{iperf3} --server --one-off",
                          f"{iperf3} --json --bytes {size} --client {lab.a.address}", "nobody")

    # The server stops counting when it hears of the end, with the last buffers unread.
    assert grown["tx_bytes"] >= json.loads(report)["end"]["sum_received"]["bytes"] >= size * 0.9
    assert grown["cm_established"] == 2


def test_a_plugin_gets_rsockets_on_crag(lab):
    script = """if True:
        import ctypes, socket, struct, sys
        cm = ctypes.CDLL("librdmacm.so.1")
        address = struct.pack("=H2x4s8x", socket.AF_INET, socket.inet_aton(sys.argv[1]))
        print(cm.rbind(cm.rsocket(socket.AF_INET, socket.SOCK_STREAM, 0), address, 16))"""

    assert lab.a.run(["/usr/bin/python3", "-c", script, lab.a.address]).stdout == "0\n"
