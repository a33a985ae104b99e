# SPDX-License-Identifier: BSD-3-Clause
"""The files and sockets that a client shares with the daemon give it no hold on the daemon."""

import ctypes
import fcntl
import mmap
import os
import re
import signal
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import protocol as p
from lab import STATE, Process, wait_for
from users import ALICE, BOB, SHARED_LAB, SHORT_OF, daemon_folder, field

pytestmark = SHARED_LAB

LIBC = ctypes.CDLL(None)
LARGE_CQ = 16384
F_SEAL_FUTURE_WRITE = 16


@contextmanager
def stalling_file(folder, victim=0):
    """Yields the path of a FUSE file that cannot be read, nor closed by the process `victim`."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this machine has no /dev/fuse")
    with Process(["unshare", "--mount", "/usr/bin/python3",
                  Path(__file__).with_name("stalling_files.py"), folder, victim]) as server:
        server.wait_for_output("mounted")
        yield f"/proc/{server.pid}/root{folder}/file"


@contextmanager
def faulting(folder, call):
    """
    Makes a system call, given as a function of a buffer, whose page fault lasts for the block.
    Connect beforehand: a change of user waits for every thread.
    """
    with ExitStack() as stack:
        with open(stack.enter_context(stalling_file(folder)), "r+b") as file:
            page = mmap.mmap(file.fileno(), p.PAGE, mmap.MAP_PRIVATE)
        thread = threading.Thread(target=call, args=[ctypes.c_void_p(p.address_of(page))])
        thread.start()
        wchan = Path(f"/proc/self/task/{thread.native_id}/wchan")
        wait_for(lambda: any(word in wchan.read_text() for word in ("folio", "page", "fuse",
                                                                    "answer")), "the fault")
        yield
    thread.join()


def used(lab, uid, quota):
    return sum(user["quotas"].get(quota, {}).get("used", 0)
               for user in lab.a.status()["users"] if user["uid"] == uid)


def resident(fd):
    return os.fstat(fd).st_blocks * 512


def test_a_stalled_write_to_a_rings_file_holds_up_only_its_user(lab, connect, tmp_path):
    client, other = connect(ALICE), connect(BOB, opened=False)
    cq, arena = client.cq(LARGE_CQ), client.fds[-1]
    size = cq.slots * cq.stride

    with faulting(tmp_path, lambda buffer: LIBC.pwrite(arena, buffer, 1, 0)):
        client.destroy(p.CQ, cq.handle)
        client.sock.close()

        wait_for(lambda: not lab.a.status()["clients"], "the client to end")
        assert other.open().works() and used(lab, ALICE, "ring-memory") >= size

    wait_for(lambda: not used(lab, ALICE, "ring-memory"), "the refund")


def test_a_stalled_read_of_an_event_channel_holds_up_only_its_user(lab, connect, tmp_path):
    client, other = connect(ALICE), connect(BOB)
    channel = client.make(p.CM_CREATE_CHANNEL)
    events, cm_id = client.fds[-1], client.cm_id(channel=channel)
    client.call(p.CM_RESOLVE_ADDR,
                struct.pack("II28x", cm_id, 1000) + p.sockaddr(lab.a.address, 7000))
    msg_peek = 2

    with faulting(tmp_path, lambda buffer: LIBC.recv(events, buffer, 1, msg_peek)):
        client.send(p.CM_GET_EVENT, struct.pack("QII", 0, channel, 0))

        assert other.works() and not p.is_readable(client.sock)

    assert client.receive() and not p.is_readable(events)


def open_files(folder):
    names = []
    for fd in (folder / "fd").iterdir():
        with suppress(OSError):
            names.append(os.readlink(fd))
    return "".join(names)


@contextmanager
def stalled_close(lab, client, folder):
    daemon = daemon_folder(lab.a)
    with stalling_file(folder, daemon.name) as path:
        with open(path) as file:
            client.call(p.QUERY_PORT, fds=[file.fileno()])
        wait_for(lambda: f"{folder}/file" not in open_files(daemon), "the close to begin")
        yield daemon


def test_a_large_memfd_is_left_to_its_users_closer(lab, connect, tmp_path):
    client = connect(ALICE)

    with stalled_close(lab, client, tmp_path) as daemon:
        for name, size in ("small", p.PAGE), ("large", 8 << 20):
            client.fds.append(os.memfd_create(name))
            os.posix_fallocate(client.fds[-1], 0, size)
            client.call(p.QUERY_PORT, fds=client.fds[-1:])
        client.call(p.QUERY_PORT)

        assert "memfd:large" in open_files(daemon) and "memfd:small" not in open_files(daemon)

    wait_for(lambda: "memfd:large" not in open_files(daemon), "the close")


def test_a_close_that_never_ends_does_not_keep_a_successor_out(lab, connect, tmp_path):
    with stalled_close(lab, connect(ALICE), tmp_path) as daemon:
        os.kill(int(daemon.name), signal.SIGTERM)
        wait_for(lambda: field(daemon / "status", "State") == "Z", "its main thread to end")
        (STATE / "a/pid").unlink()
        lab.a.start_daemon()

        assert connect(BOB).works()


def test_the_files_that_a_client_keeps_lose_their_pages_at_its_end(connect):
    client = connect(ALICE)
    bells = client.fds[1]
    with suppress(PermissionError):
        fcntl.fcntl(bells, fcntl.F_ADD_SEALS, F_SEAL_FUTURE_WRITE)
    assert client.works()
    client.call(p.STATUS)
    kept = [os.dup(fd) for fd in client.fds
            if re.search("crag-(rings|doorbells|report)", os.readlink(f"/proc/self/fd/{fd}"))]
    assert len(kept) == 3 and all(map(resident, kept))

    client.close()

    assert not any(map(resident, kept))
    for fd in kept:
        os.close(fd)


def test_a_report_counts_until_the_next_one_empties_it(lab, connect):
    client = connect(ALICE, opened=False)

    for _ in range(2):
        client.call(p.STATUS)

    first, second = client.fds
    wait_for(lambda: used(lab, ALICE, "ring-memory") == resident(second), "the first's refund")
    assert resident(second) and not resident(first)


def test_a_ring_that_is_being_freed_makes_room_for_the_next(connect):
    client = connect(SHORT_OF["ring-memory"])
    handle = client.cq(LARGE_CQ).handle

    for _ in range(50):
        client.send(p.DESTROY, struct.pack("II", p.CQ, handle))
        client.send(p.CREATE_CQ, struct.pack("3I", LARGE_CQ, 0, 0))
        client.receive()
        handle = struct.unpack_from("I", client.receive())[0]
