# SPDX-License-Identifier: BSD-3-Clause
"""A flood takes bounded memory, stops no connection, and does not fill the log."""

import errno
import struct
import time

import pytest

import protocol as p
from frames import Packet, cm_request, with_ip_checksum
from lab import ON_SWITCH, Process, wait_for
from users import ALICE, BOB, SHARED_LAB, daemon_folder, field, python, refused

pytestmark = SHARED_LAB

LISTENING, CLOSED = 7200, 7201
KINDS = 4000  # of frames in a flood; more than a listener's backlog
ENOUGH = 30000  # frames that the daemon must have taken
# Sends the frames of a file over and over, but neither for ever nor without number.
FLOOD = """
import itertools, signal, socket, sys
signal.alarm(60)
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
frames = [bytes.fromhex(line) for line in open(sys.argv[1])]
for frame in itertools.islice(itertools.cycle(frames), 10_000_000):
    link.sendto(frame, ("br0", 0))
"""


def stranger(number):
    return f"192.0.2.{100 + number % 100}"


def request_to(port):
    return lambda to, number: cm_request(stranger(number), to, port, 1 + number)


def for_no_qp(to, number):
    return Packet(stranger(number), to, qpn=2 + number % 14, psn=number)


def not_roce(to, number):
    packet = bytearray(bytes(for_no_qp(to, number)))
    struct.pack_into("!H", packet, 22, 9)
    return packet


@pytest.mark.parametrize("make, counter", [
    pytest.param(request_to(LISTENING), "drop_mad_backlog", id="requests that nobody fetches"),
    pytest.param(request_to(CLOSED), "cm_rejects_sent", id="requests for no listener",
                 marks=pytest.mark.slow),
    pytest.param(for_no_qp, "drop_unknown_qp", id="unknown QPs"),
    pytest.param(not_roce, "rx_kernel_packets", id="not RoCE"),
])
def test_a_flood(lab, connect, tmp_path, make, counter):
    connect(ALICE).listen(LISTENING)
    near, far = connect(BOB), p.Client(lab.b, BOB).open()
    cq, sink, source = far.cq(), near.register(), far.register()
    responder, requester = near.qp(near.cq()), far.qp(cq)
    near.connect(responder, requester.qpn, lab.b.address, timeout=17)
    far.connect(requester, responder.qpn, lab.a.address, timeout=17)
    assert far.perform(cq, requester, p.WRITE, source, sink) == p.SUCCESS
    status = near.status()
    ethernet = status["port"]["mac"].replace(":", "") + "0200000000990800"
    (tmp_path / "frames").write_text("\n".join(
        ethernet + with_ip_checksum(bytes(make(lab.a.address, n))).hex() for n in range(KINDS)))
    memory, log = daemon_folder(lab.a) / "status", lab.a.log()
    kilobytes, counted = int(field(memory, "RssAnon")), near.stats()["counters"][counter]

    with Process([*ON_SWITCH, "/usr/bin/python3", "-c", FLOOD, tmp_path / "frames"]) as flood:
        flood.wait_until(lambda: near.stats()["counters"][counter] > counted, "the flood")
        writes = 0
        while writes < 10 or near.stats()["counters"][counter] < counted + ENOUGH:
            writes += 1
            source.memory[:8] = b"%8d" % writes
            assert far.perform(cq, requester, p.WRITE, source, sink) == p.SUCCESS
            assert sink.memory[:8] == b"%8d" % writes and flood.returncode is None
        grown = int(field(memory, "RssAnon")) - kilobytes

    far.close()
    assert grown < 8192
    assert lab.a.log() == log
    wait_for(lambda: near.status()["buffers"]["free"] >= status["buffers"]["free"], "the buffers")


def test_one_users_refusals_neither_fill_the_log_nor_drown_anothers(lab, connect):
    lines, begun = lab.a.log().count("\n"), time.monotonic()

    for _ in range(20):
        client = connect(62000, opened=False)
        for _ in range(200):
            with refused(errno.EINVAL):
                client.call(p.ALLOC_PD)
        client.close()
    with refused(errno.EINVAL):
        connect(62001).call(p.MAP_ARENA, struct.pack("I", 4242))

    log = lab.a.log()
    assert "there is no arena 4242" in log
    assert log.count("\n") - lines < 50 + 3 * (time.monotonic() - begun)
    wait_for(lambda: "were left out" in "".join(lab.a.log().splitlines()[lines:]), "the count")


def test_a_clients_name_stays_plain_text(lab):
    python(lab.a, r"""if True:
        import contextlib, lab, protocol
        with open("/proc/self/comm", "wb") as name:
            name.write(b"a\n\x1b[2J%s\xc2\x9b\r\x7fz")
        with contextlib.suppress(protocol.Refusal):
            protocol.Client(lab.Host("a", 1), 62002).call(protocol.ALLOC_PD)
        """).wait()

    assert "refused a??[2J%s????z (pid " in lab.a.log()
