# SPDX-License-Identifier: BSD-3-Clause
"""UCX's own programs. Of the two, only io_demo checks its data."""

import re

import pytest

pytestmark = pytest.mark.slow

PERFTEST_PORT = 13337
UCX = "env UCX_NET_DEVICES=crag0:1"
ROUNDS = 100


@pytest.mark.parametrize("transports", ["rc_verbs,ud_verbs", "ud_verbs"])
@pytest.mark.parametrize("test, size, on_rc", [
    ("tag_bw", 65536, "rx_send_requests"),
    ("ucp_put_bw", 65536, "rx_write_requests"),
    ("ucp_get", 65536, "rx_read_requests"),
    ("ucp_fadd", 8, "rx_send_requests"),
])
def test_perftest(lab, transports, test, size, on_rc):
    command = f"{UCX} UCX_TLS={transports} ucx_perftest -t {test} -s {size} -n {ROUNDS} -w 10"

    with lab.a.counting() as grown:
        _, client = lab.pair(command, port=PERFTEST_PORT, user="nobody")

    assert re.search(rf"^Final: +{ROUNDS} ", client.stdout, re.M), client
    assert grown["rx_bytes"] + grown["tx_bytes"] >= ROUNDS * size
    assert grown[on_rc if "rc" in transports else "rx_packets"] >= ROUNDS


@pytest.mark.parametrize("test", ["fadd", "cswap"])
def test_perftest_with_the_devices_atomics(lab, test):
    """On rc_verbs, UCP sends its atomics as messages. The layer below it uses the device's."""
    with lab.a.counting() as grown:
        lab.pair(f"ucx_perftest -d crag0:1 -x rc_verbs -t {test} -s 8 -n {ROUNDS} -w 10",
                 port=PERFTEST_PORT, user="nobody")

    assert grown["rx_atomic_requests"] >= ROUNDS


def test_io_demo_connects_through_rdmacm_and_checks_its_data(lab):
    command = (f"{UCX} UCX_TLS=rc_verbs UCX_SOCKADDR_TLS_PRIORITY=rdmacm "
               "stdbuf -oL io_demo -q -d 4096:65536")

    with lab.a.counting() as grown:
        server = lab.a.start(command)
        server.wait_for_output("started listener")
        client = lab.b.run(f"{command} -o read,write -i {ROUNDS} -c 1 {lab.a.address}")

    assert server.returncode is None, server
    assert "ERROR" not in client.stdout + server.stdout
    assert grown["cm_established"] == 1
    assert grown["rx_bytes"] + grown["tx_bytes"] >= ROUNDS * 4096
