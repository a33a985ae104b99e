# SPDX-License-Identifier: BSD-3-Clause
"""Traffic through net_impair: a link that loses, reorders, repeats, delays and congests."""

import pytest

from lab import decode, run
from lab import PERFTEST_PORT
from verbs_check import check
from watching import qps

# A queue that holds a whole window, so that marks are the only sign of congestion.
BOTTLENECK = "rate=100M,queue=2M,mark=16K"
CNP = 0x81


def stream(lab, operation, options="", messages=64):
    """Moves 64 KiB messages. Returns the growth of the counters at the sender and the receiver."""
    with lab.a.counting() as server, lab.b.counting() as client:
        lab.pair(f"ib_{operation}_bw -d crag0 -x 0 -F -s 65536 -n {messages} -u 18 {options}")
    return (server, client) if operation == "read" else (client, server)


ALL_FAULTS = "loss=1%,duplicate=1%,reorder=1%,delay=20us,rate=500M,queue=128K,mark=16K"


@pytest.mark.parametrize("sign", [
    pytest.param("sr_held_packets", marks=pytest.mark.lab(impair=ALL_FAULTS)),
    pytest.param("packet_seq_err",
                 marks=pytest.mark.lab(impair=ALL_FAULTS, options="--selective-repeat off"))])
def test_data_stays_right_under_all_faults(lab, sign):
    with lab.a.counting() as grown:
        assert check(lab.a, lab.b, "--scenarios mix --seconds 2 --qps 4 --max-size 200000")["mix"]
    for counter in "out_of_sequence", "duplicate_request", sign, "rp_cnp_handled":
        assert grown[counter], counter


@pytest.mark.lab(impair="corrupt=1%,paths=4,skew=20us")
def test_data_stays_right_on_paths_that_corrupt_it(lab):
    with lab.a.counting() as grown:
        assert check(lab.a, lab.b, "--scenarios mix --seconds 2 --qps 4 --max-size 200000")["mix"]
    assert grown["rx_icrc_encapsulated"]


# In periods this long, a daemon that is without its core for a while does not take that for calm.
@pytest.mark.lab(link="veth", impair=BOTTLENECK,
                 options="--dcqcn-period 10000 --dcqcn-step 1 --dcqcn-min-rate 50")
@pytest.mark.parametrize("operation", ["write", "read"])
@pytest.mark.slow
def test_marks_bring_standard_cnps_that_empty_the_queue(lab, tmp_path, operation):
    """Up to 1,500 packets are marked while the rate falls to the link's and the queue drains.

    Few of the others may be. A sender that did not slow down would have nearly all marked.
    """
    messages = 512
    packets = messages * 65536 // 4096
    with lab.capture(tmp_path / "wire"):
        sender, receiver = stream(lab, operation, messages=messages)
    assert 0 < receiver["np_ecn_marked_roce_packets"] < 0.3 * packets
    assert 0 < sender["rp_cnp_handled"] <= receiver["np_cnp_sent"]

    rows = decode(tmp_path / "wire", "infiniband.bth.opcode", "ip.dsfield.dscp", "ip.dsfield.ecn",
                  "ip.checksum.status", "infiniband.bth.p_key", "infiniband.bth.psn", "udp.length")
    assert {(ecn, checksum) for _, _, ecn, checksum, *_ in rows} == {("2", "1")}
    assert {tuple(row[1:]) for row in rows if int(row[0]) == CNP} == {
        ("48", "2", "1", "65535", "0", "40")}
    assert not decode(tmp_path / "wire", "frame.number", where="_ws.malformed")


@pytest.mark.lab(impair=BOTTLENECK, options="--dcqcn off")
def test_without_dcqcn_nothing_can_be_marked(lab):
    sender, receiver = stream(lab, "write")
    assert receiver["rx_write_requests"] == 64
    assert receiver["np_ecn_marked_roce_packets"] == receiver["np_cnp_sent"] == 0
    assert sender["rp_cnp_handled"] == 0


def test_a_saturated_link_that_loses_nothing_draws_no_cnp(lab):
    sender, receiver = stream(lab, "write", "-q 8")
    assert receiver["rx_write_requests"] == 8 * 64
    assert sender["np_cnp_sent"] == receiver["np_cnp_sent"] == 0


@pytest.mark.parametrize("device, cure", [("net_impair0,loss=7", "such as 0.01 or 1%"),
                                          ("net_impair0,port=net_null9", "no port net_null9")])
def test_a_bad_device_is_refused(device, cure):
    daemon = run(["cragd", "--no-pci", "--vdev=net_null0", f"--vdev={device}", "--",
                  "--config", "/dev/null"], check=False)
    assert daemon.returncode and cure in daemon.stderr


@pytest.mark.lab(impair="loss=2%")
def test_crag_qps_shows_the_mode_and_what_was_held_and_resent(lab):
    command = "ib_write_bw -d crag0 -F -s 65536 -n 100 --wait_destroy 60"
    lab.a.start(command).wait_for_port(PERFTEST_PORT)
    with lab.a.counting() as server, lab.b.counting() as client:
        lab.b.start(f"stdbuf -oL {command} {lab.a.address}").wait_for_output("\n 65536 ")

    [receiver], [sender] = qps(lab.a), qps(lab.b)
    assert receiver["mode"] == sender["mode"] == "selective"
    assert receiver["held_packets"] == server["sr_held_packets"] > 0
    assert sender["resent_packets"] == client["retransmitted_packets"] > 0
    assert f"selective {0:10} {sender['resent_packets']:10}" in lab.b.run("crag qps").stdout
