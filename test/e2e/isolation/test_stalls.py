# SPDX-License-Identifier: BSD-3-Clause
"""A client that stops, does not listen, or passes what blocks, holds up no other user."""

import os
import random
import signal
import socket
import struct
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import protocol as p
from lab import Process, wait_for
from users import ALICE, BOB, SHARED_LAB, daemon_folder, descriptor_count, field
from verbs_check import Check, check

pytestmark = SHARED_LAB


@pytest.fixture
def blockers():
    """Closing it lets go of all that blocks."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def fuse_file(lab, blockers, tmp_path):
    def make():
        if not os.path.exists("/dev/fuse"):
            pytest.skip("this machine has no /dev/fuse")
        server = blockers.enter_context(Process([
            "unshare", "--mount", "/usr/bin/python3", Path(__file__).with_name("stalling_files.py"),
            tmp_path, daemon_folder(lab.a).name]))
        server.wait_for_output("mounted")
        return os.open(f"/proc/{server.pid}/root{tmp_path}/file", os.O_RDWR)

    return make


@pytest.fixture
def lingering_socket(blockers):
    def make():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            sender = socket.create_connection(listener.getsockname())
            blockers.enter_context(listener.accept()[0])
        sender.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                sender.send(bytes(1 << 16))
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 100))
        return sender.detach()

    return make


@contextmanager
def paused(folder):
    """So that the daemon's copy of a descriptor is the last."""
    os.kill(int(folder.name), signal.SIGSTOP)
    try:
        wait_for(lambda: all(field(thread, "State") in "TD"
                             for thread in folder.glob("task/*/status")), "the daemon to stop")
        yield
    finally:
        os.kill(int(folder.name), signal.SIGCONT)


def closers(folder):
    with suppress(OSError):
        return [name for name in folder.glob("task/*/comm") if "closer" in name.read_text()]


def as_a_region(client, fd):
    client.send(p.REG_MR, struct.pack("4Q4I", 4096, 4096, 0, 0, client.pd, 1, 1, 0), [fd])


def among_too_many(client, fd):
    client.send(p.QUERY_PORT, fds=[0] * 20 + [fd])


def in_a_broken_message(client, fd):
    socket.send_fds(client.sock, [b"?"], [fd])


def behind_a_broken_message(client, fd):
    client.sock.send(b"?")
    client.send(p.QUERY_PORT, fds=[fd])


def as_an_xrc_domain(client, fd):
    client.send(p.OPEN_XRCD, struct.pack("I", os.O_CREAT), [fd])
    client.sock.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize("kind, way", [
    *(("lingering_socket", way) for way in (as_a_region, among_too_many, in_a_broken_message,
                                            behind_a_broken_message, as_an_xrc_domain)),
    ("fuse_file", as_a_region), ("fuse_file", as_an_xrc_domain)])
def test_a_descriptor_whose_close_blocks_holds_up_nobody(request, lab, connect, blockers,
                                                         kind, way):
    folder = daemon_folder(lab.a)
    before = descriptor_count(folder)
    fd, client = request.getfixturevalue(kind)(), connect(ALICE)

    with paused(folder):
        way(client, fd)
        os.close(fd)

    wait_for(lambda: closers(folder), "the close to begin")
    other = connect(BOB)
    assert other.works() and closers(folder)
    for each in (blockers, client, other):
        each.close()
    wait_for(lambda: closers(folder) == [] and descriptor_count(folder) <= before, "the close")


def test_descriptors_do_not_pile_up_behind_one_that_blocks(lab, connect, fuse_file,
                                                           lingering_socket, blockers):
    folder = daemon_folder(lab.a)
    before = descriptor_count(folder)

    def pass_on(*fds):
        with paused(folder):
            client = connect(ALICE, opened=False)
            client.send(p.QUERY_PORT, fds=fds)
            os.close(fds[0])
        with suppress(ConnectionResetError):
            return client.receive()

    assert pass_on(fuse_file())
    wait_for(lambda: closers(folder), "the close to begin")
    answers = [pass_on(lingering_socket(), *[0] * 250) for _ in range(8)]

    assert answers[0] and not answers[-1]
    assert connect(BOB).works() and descriptor_count(folder) < before + 800
    blockers.close()
    wait_for(lambda: closers(folder) == [], "the closes")
    assert connect(ALICE).works()


@pytest.mark.parametrize("op, most", [(p.QUERY_PORT, 10000), (p.STATUS, 1)])
def test_a_client_that_never_reads_its_replies_is_cut_off(connect, op, most):
    client = connect(ALICE)

    with pytest.raises(ConnectionError):
        for _ in range(20000):
            client.send(op)

    assert connect(BOB).works()
    replies = 0
    for _ in range(2):
        with suppress(ConnectionResetError):
            while client.receive() is not None:
                replies += 1
    assert 1 <= replies <= most


def test_a_client_that_never_polls_loses_only_its_own_queue(connect):
    client, other = connect(ALICE), connect(BOB)
    qp, region = client.pair(client.cq(2))[0], client.register()

    for _ in range(8):
        client.post(qp, p.WRITE, region, region)

    wait_for(lambda: p.is_readable(client.events), "the overrun's event")
    assert other.works() and not p.is_readable(other.events)


def test_a_client_that_fills_its_rings_with_rubbish_harms_no_other(connect):
    client, other, dice = connect(ALICE), connect(BOB), random.Random(1)
    cq, region = other.cq(), other.register()
    theirs = other.pair(cq)[0]

    for _ in range(8):
        qp = client.pair(client.cq())[0]
        client.arenas[0][:1 << 17] = dice.randbytes(1 << 17)
        for _ in range(qp.slots):
            qp.publish(b"")
        client.ring(qp)
        client.ring(theirs)

        assert other.perform(cq, theirs, p.WRITE, region, region) == p.SUCCESS
    assert not p.is_readable(other.events)


def test_a_stopped_client_holds_up_no_other_and_can_go_on(lab):
    stopped = Check(lab.a, lab.b, "--scenarios mix --seconds 100", "nobody", 18601)
    stopped.wait_until_mixing().server.signal(signal.SIGSTOP)

    check(lab.a, lab.b, "--scenarios atomics", user="daemon")

    stopped.server.signal(signal.SIGCONT)
    os.kill(stopped.client.pid, signal.SIGUSR1)
    stopped.finish()


def test_a_client_that_does_not_serve_its_relay_holds_up_only_its_own_qp(connect):
    client = connect(ALICE)
    cq, source, sink = client.cq(), client.register_memfd(), client.register()
    source.memory[:8] = b"patience"
    client.relay.serving.clear()

    client.post(client.pair(cq)[0], p.WRITE, source, sink)
    wait_for(client.relay.waiting, "the copy to be asked for")

    assert connect(BOB).works() and client.works() and client.relay.waiting()
    client.relay.serving.set()
    assert client.poll(cq)[0] == p.SUCCESS and sink.memory[:8] == b"patience"


def test_a_client_may_end_with_copies_unanswered(connect):
    client = connect(ALICE)
    cq, region = client.cq(), client.register()
    client.relay.serving.clear()
    for opcode in (p.WRITE, p.READ):
        client.post(client.pair(cq)[0], opcode, region, region)
    wait_for(client.relay.waiting, "a copy to be asked for")

    client.close()

    assert connect(BOB).works()
