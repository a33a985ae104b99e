# SPDX-License-Identifier: BSD-3-Clause
"""crag capture, read by tshark and held against the counters and the wire."""

import os
import re
import signal
import struct

import pytest

import frames
from lab import PERFTEST_PORT, decode, run, wait_for
from watching import load, qps

IN, OUT = "0x00000001", "0x00000002"
DIRECTION, QP = "frame.packet_flags_direction", "infiniband.bth.destqp"


def start(host, options):
    capture = host.start(f"crag capture {options}")
    capture.wait_for_output("capturing on crag0")
    return capture


def finish(capture):
    """Returns the numbers of frames captured and dropped."""
    capture.signal(signal.SIGINT)
    return [int(n) for n in re.search(r"(\d+) frames? captured, (\d+) dropped",
                                      capture.wait().stderr).groups()]


def packets(file):
    """The bytes of each packet block."""
    data, at = file.read_bytes(), 0
    while at < len(data):
        kind, size = struct.unpack_from("=II", data, at)
        if kind == 6:
            yield data[at + 28:at + 28 + struct.unpack_from("=I", data, at + 20)[0]]
        at += size


def test_it_holds_every_frame_of_both_directions(lab, tmp_path):
    file = tmp_path / "all.pcapng"
    capture = start(lab.a, f"-w {file}")

    with lab.a.counting() as grown:
        lab.pair("ibv_rc_pingpong -d crag0 -g 0 -n 100 -s 1001")
    written, dropped = finish(capture)

    rows = decode(file, DIRECTION, "ip.src", "frame.len", "udp.dstport", where="frame")
    assert (len(rows), dropped) == (written, 0)
    for way, source, name in ((IN, lab.b.address, "rx"), (OUT, lab.a.address, "tx")):
        sizes = [int(row[2]) for row in rows if row[:2] == [way, source] and row[3] == "4791"]
        assert (len(sizes), sum(sizes)) == (grown[f"{name}_packets"], grown[f"{name}_bytes"])
    roce = [frame[14:] for frame in packets(file) if frame[23] == 17 and frame[12:14] == b"\x08\0"]
    assert len(roce) >= 200 and all(frames.icrc(each[:-4]) == each[-4:] for each in roce)
    assert file.stat().st_mode & 0o777 == 0o600


def test_tshark_reads_a_pipe_under_load(lab):
    load(lab)

    piped = lab.a.run(["bash", "-o", "pipefail", "-c", "crag capture -c 3000 -s 96 | tshark -n "
                       "-r - -T fields -e frame.cap_len -e frame.len -e infiniband.bth.opcode"])

    rows = [tuple(line.split("\t")) for line in piped.stdout.splitlines()]
    assert len(rows) == 3000
    assert {("96", "4154", "7"), ("62", "62", "17")} <= set(rows)


def test_the_filter_follows_a_qp_that_connects_later(lab, tmp_path):
    file = tmp_path / "one.pcapng"
    command = "ibv_rc_pingpong -d crag0 -g 0 -n 20 -s 100"
    server = lab.a.start(command)
    server.wait_for_port(PERFTEST_PORT)
    [qp] = qps(lab.a, f"--pid {server.pid}")
    capture = start(lab.a, f"--qp {qp['qpn']:#x} -w {file}")

    lab.pair(f"{command} -p 18600", port=18600)
    client = lab.b.run(f"{command} {lab.a.address}")
    server.wait()
    finish(capture)

    peer = int(re.search(r"local address:.* QPN (\w+)", client.stdout)[1], 16)
    rows = decode(file, DIRECTION, QP, "infiniband.bth.opcode", "infiniband.bth.psn", where="frame")
    assert {(row[0], int(row[1], 16)) for row in rows} == {(IN, qp["qpn"]), (OUT, peer)}
    assert len({tuple(row) for row in rows if row[2] == "4"}) == 40


def test_packets_within_the_device_are_captured_once(lab, tmp_path):
    file = tmp_path / "local.pcapng"
    command = "ibv_ud_pingpong -d crag0 -g 0 -n 20 -s 100"
    server = lab.a.start(command)
    server.wait_for_port(PERFTEST_PORT)
    capture = start(lab.a, f"--qp {qps(lab.a, f'--pid {server.pid}')[0]['qpn']} -w {file}")

    lab.a.run(f"{command} {lab.a.address}")

    assert finish(capture) == [40, 0]


def test_a_stuck_reader_loses_frames_and_holds_up_nobody(lab, tmp_path):
    def dropped():
        return lab.a.status()["capture"]["dropped"]

    file = tmp_path / "gaps.pcapng"
    capture = start(lab.a, f"-w {file}")
    capture.signal(signal.SIGSTOP)
    load(lab)

    first = wait_for(dropped, "the ring to fill")
    wait_for(lambda: dropped() > first + 1000, "traffic to go on")
    capture.signal(signal.SIGCONT)
    wait_for(lambda: file.stat().st_size > 40 << 20, "the ring to wrap")
    written, lost = finish(capture)

    assert lost > 1000
    assert run(f"capinfos -TrcM {file}").stdout.split()[-1] == str(written)
    large = [frame[14:] for frame in packets(file) if len(frame) > 4000]
    assert large and all(frames.icrc(each[:-4]) == each[-4:] for each in large)
    file.unlink()


@pytest.mark.slow
def test_frames_lost_after_the_count_are_no_gap(lab):
    capture = start(lab.a, "-c 100 -w /dev/null")
    capture.signal(signal.SIGSTOP)
    load(lab)

    wait_for(lambda: lab.a.status()["capture"]["dropped"], "the ring to fill")
    capture.signal(signal.SIGCONT)

    assert "100 frames captured, 0 dropped" in capture.wait().stderr


def test_a_capture_ends_with_its_reader(lab):
    killed = start(lab.a, "-w /dev/null")
    assert f"pid {killed.pid} is capturing" in lab.a.run("crag capture", check=False).stderr
    killed.kill()
    wait_for(lambda: lab.a.status()["capture"] is None, "the capture to end")

    assert " captured, " in lab.a.run(["sh", "-c", "crag capture | head -c 4"]).stderr
    assert lab.a.status()["capture"] is None
    assert "crag-capture" not in open(f"/proc/{lab.a.status()['pid']}/maps").read()


@pytest.mark.parametrize("options, user, complaint", [
    ("", "nobody", "only root and the daemon's user"),
    ("--qp 2", None, "has no QP 2"),
    ("crag5", None, "no device crag5"),
    ("-w /no/such/file", None, "cannot write to /no/such/file"),
    ("-w /dev/full", None, os.strerror(28)),
])
def test_a_refusal_names_its_cause(lab, options, user, complaint):
    refused = lab.a.run(f"crag capture {options}", user, check=False)

    assert (refused.returncode, refused.stdout) == (1, "")
    assert complaint in refused.stderr
