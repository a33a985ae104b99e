# SPDX-License-Identifier: BSD-3-Clause
"""
A client that speaks the control protocol and the rings by itself, as any user. It makes the calls
that no library would.
"""

import ctypes
import json
import mmap
import os
import select
import socket
import struct
import threading
from dataclasses import dataclass

from lab import wait_for

(QUERY_DEVICE, QUERY_PORT, QUERY_GID, STATUS, STATS, OPEN, MAP_ARENA, DESTROY, ALLOC_PD, REG_MR,
 REREG_MR, ALLOC_MW, CREATE_CHANNEL, CREATE_CQ, RESIZE_CQ, CREATE_QP, MODIFY_QP, QUERY_QP,
 CREATE_SRQ, ARM_SRQ, QUERY_SRQ, CREATE_AH, OPEN_XRCD, OPEN_QP, ATTACH_MCAST, DETACH_MCAST,
 EXTEND_QP, CM_CREATE_CHANNEL, CM_CREATE_ID, CM_BIND) = range(1, 31)
CM_RESOLVE_ADDR, CM_RESOLVE_ROUTE, CM_LISTEN, CM_CONNECT, CM_ACCEPT = 31, 32, 34, 35, 36
CM_JOIN, CM_LEAVE, CM_GET_EVENT, CREATE_FLOW = 44, 45, 46, 47
MAP_PIECE, ASK_TO_PIN, LEND_BANK, OPEN_RELAY = range(52, 56)
RELOAD = 57
RESTART = 60
PD, XRCD, CHANNEL, CQ, MR, AH, SRQ, QP, MW, CM_CHANNEL, CM_ID, FLOW = range(1, 13)

# Of <infiniband/verbs.h> and <rdma/rdma_cma.h>.
RC, UD, RAW_PACKET = 2, 4, 8
INIT, RTR, RTS, SQD, ERR = 1, 2, 3, 4, 6
WRITE, SEND, READ = 0, 2, 4
SUCCESS, LOC_PROT_ERR, FLUSH_ERR, REM_ACCESS_ERR, RETRY_EXC_ERR = 0, 4, 5, 10, 12
ALL_ACCESS, ON_DEMAND = 15, 64
PS_TCP, PS_UDP = 0x106, 0x111

VERSION = 5
MAPPED, PINNED, RELAYED = 1, 2, 4
RELAY_COPIES, RELAY_BYTES = 128, 128 + 512 * 32
RELAY_SIZE = RELAY_BYTES + (512 << 10)
PAGE = mmap.PAGESIZE
PATIENCE = 20


class Refusal(OSError):
    pass


def gid(address):
    return bytes(10) + b"\xff\xff" + socket.inet_aton(address)


def sockaddr(address, port):
    return (struct.pack("H", socket.AF_INET) + struct.pack("!H4s", port, socket.inet_aton(address))
            ).ljust(28, b"\0")


def address_of(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def is_readable(fd):
    watch = select.poll()
    watch.register(fd, select.POLLIN)
    return bool(watch.poll(0))


def message(op, body=b"", version=VERSION):
    return struct.pack("HHIiI", version, op, len(body), 0, 0) + body


@dataclass
class Region:
    handle: int
    key: int
    memory: mmap.mmap
    addr: int


@dataclass
class Queue:
    handle: int
    shared: memoryview  # of 32-bit words
    ring: memoryview
    slots: int
    stride: int
    position: int = 0
    qpn: int = 0
    engine: int = 0
    receives: "Queue | None" = None

    def slot(self):
        return self.ring[self.position % self.slots * self.stride:][:self.stride]

    def publish(self, entry):
        slot = self.slot()
        slot[4:4 + len(entry)] = entry
        self.position += 1
        slot.cast("I")[0] = self.position


class Relay(threading.Thread):
    """Does the engines' copies in this process's memory, while `serving` is set."""

    def __init__(self, sock, rings):
        super().__init__(daemon=True)
        self.sock, self.rings = sock, rings
        self.serving = threading.Event()
        self.serving.set()
        self.start()

    def waiting(self):
        return any(ring.cast("I")[0] != ring.cast("I")[16] for ring in self.rings)

    def serve(self, ring):
        words = ring.cast("I")
        while words[16] != words[0] and self.serving.is_set():
            at = RELAY_COPIES + words[16] % 512 * 32
            addr, offset, length, flags = struct.unpack_from("=8xQIIB", ring, at)
            ends = addr, address_of(ring) + RELAY_BYTES + offset
            ctypes.memmove(*(ends if flags & 1 else reversed(ends)), length)
            struct.pack_into("I", ring, at + 28, length)
            words[16] += 1

    def run(self):
        """It never says that it sleeps, so the socket becomes readable only at its end."""
        with self.sock:
            while not select.select([self.sock], [], [], 0.002)[0]:
                for ring in self.rings:
                    self.serve(ring)


class Client:
    def __init__(self, host, uid=0):
        self.host = host
        self.sock = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.fds = []
        self.arenas = {}
        self.relay = None
        self.regions = []
        self.hop_limit = 64
        path, own = str(host.socket), os.geteuid()
        os.seteuid(uid)
        try:
            self.sock.connect(path)
        finally:
            os.seteuid(own)
        self.sock.settimeout(PATIENCE)

    def close(self):
        """Returns once the daemon has let go."""
        if self.sock.fileno() < 0:
            return
        self.sock.shutdown(socket.SHUT_WR)
        try:
            while self.sock.recv(2048):
                pass
        except ConnectionResetError:
            pass
        self.sock.close()
        while self.fds:
            os.close(self.fds.pop())

    def send(self, op, body=b"", fds=(), version=VERSION):
        socket.send_fds(self.sock, [message(op, body, version)], fds)

    def receive(self):
        """Adds the descriptors that come to `fds`."""
        reply, fds, _, _ = socket.recv_fds(self.sock, 2048, 4)
        self.fds += fds
        if not reply:
            raise ConnectionResetError("the daemon has hung up")
        if status := struct.unpack_from("i", reply, 8)[0]:
            raise Refusal(-status, reply[16:].decode())
        return reply[16:]

    def call(self, op, body=b"", fds=(), version=VERSION):
        self.send(op, body, fds, version)
        return self.receive()

    def make(self, op, body=b"", fds=()):
        return struct.unpack_from("I", self.call(op, body, fds))[0]

    def destroy(self, kind, handle):
        self.call(DESTROY, struct.pack("II", kind, handle))

    def report(self, op):
        self.call(op)
        with open(self.fds.pop()) as file:
            return json.load(file)

    def status(self):
        return self.report(STATUS)

    def stats(self):
        return self.report(STATS)

    def open(self):
        self.call(OPEN)
        return self.take_up()

    def take_up(self):
        """Uses the descriptors that OPEN has brought."""
        self.page = mmap.mmap(self.fds[-3], 0, prot=mmap.PROT_READ)
        self.bells = memoryview(mmap.mmap(self.fds[-2], 0)).cast("I")
        self.events = self.fds[-1]
        self.pd = self.make(ALLOC_PD)
        return self

    def place(self, arena, offset, size):
        if arena not in self.arenas:
            self.call(MAP_ARENA, struct.pack("I", arena))
            self.arenas[arena] = memoryview(mmap.mmap(self.fds[-1], 0))
        return self.arenas[arena][offset:offset + size]

    def queue(self, handle, shared, ring, **more):
        arena, offset, slots, stride = ring
        return Queue(handle, self.place(*shared, 128).cast("I"),
                     self.place(arena, offset, slots * stride), slots, stride, **more)

    def open_relay(self):
        arena, offset = struct.unpack("II", self.call(OPEN_RELAY))
        sock = socket.socket(fileno=self.fds.pop())
        self.relay = Relay(sock, [self.place(arena, offset + i * RELAY_SIZE, RELAY_SIZE)
                                  for i in range(len(self.bells) // 16)])

    def register(self, memory=None, fd=None, access=ALL_ACCESS):
        """Mapped with `fd`, and else relayed. A private page, unless other memory is given."""
        memory = memory or mmap.mmap(-1, PAGE, mmap.MAP_PRIVATE)
        addr = address_of(memory)
        if fd is None and not self.relay:
            self.open_relay()
        body = struct.pack("4Q4I", addr, len(memory), addr, 0, self.pd, access,
                           RELAYED if fd is None else MAPPED, 0)
        if fd is not None:
            body += struct.pack("16xQQ", os.fstat(fd).st_dev, os.fstat(fd).st_ino)
        reply = self.call(REG_MR, body, [] if fd is None else [fd])
        self.regions.append(Region(*struct.unpack_from("II", reply), memory, addr))
        return self.regions[-1]

    def register_memfd(self, size=PAGE):
        self.fds.append(os.memfd_create("region"))
        os.write(self.fds[-1], bytes(size))
        return self.register(mmap.mmap(self.fds[-1], size), self.fds[-1])

    def cq(self, entries=16, channel=0):
        words = struct.unpack_from("7I", self.call(CREATE_CQ,
                                                   struct.pack("3I", entries, channel, 0)))
        return self.queue(words[0], words[1:3], words[3:7])

    def qp(self, cq, kind=RC):
        body = struct.pack("11I", kind, self.pd, 0, cq.handle, cq.handle, 0, 16, 16, 1, 1, 0)
        words = struct.unpack_from("18I", self.call(CREATE_QP, body))
        return self.queue(words[0], words[8:10], words[10:14], qpn=words[1], engine=words[2],
                          receives=self.queue(words[0], words[8:10], words[14:18]))

    def path_to(self, address):
        return struct.pack("16sI8B", gid(address), 0, 0, self.hop_limit, 0, 0, 1, 1, 0, 0)

    def modify(self, qp, state, mask, peer="0.0.0.0", peer_qpn=0, qkey=0, timeout=14):
        attr = self.path_to(peer) + struct.pack("8IH10B", state, 0, 3, qkey, 0, 0, peer_qpn,
                                                ALL_ACCESS, 0, 1, 1, 0, 1, 1, 1, timeout, 7, 7, 0)
        self.call(MODIFY_QP, struct.pack("4I", qp.handle, mask, 0, 0) + attr)

    def connect(self, qp, peer_qpn, peer=None, timeout=14):
        self.modify(qp, INIT, 0x39)
        self.modify(qp, RTR, 0x129181, peer or self.host.address, peer_qpn)
        self.modify(qp, RTS, 0x12e01, timeout=timeout)

    def pair(self, cq, timeout=14):
        """Two QPs that are joined to one another."""
        first, second = self.qp(cq), self.qp(cq)
        self.connect(first, second.qpn, timeout=timeout)
        self.connect(second, first.qpn, timeout=timeout)
        return first, second

    def ring(self, qp):
        wait_for(lambda: not self.bells[16 * qp.engine], "the engine to take the doorbell")
        qp.shared[0] = qp.shared[1] = 0
        self.bells[16 * qp.engine] = qp.qpn

    def post(self, qp, opcode, local, remote=None, length=8):
        """A signalled request. `local` and `remote` have an `addr` and a `key`."""
        target = (remote.addr, remote.key) if remote else (0, 0)
        qp.publish(struct.pack("=4BIIQIIQII", opcode, 2, 1, 0, 0, 0, *target, 0,
                               local.addr, length, local.key))
        self.ring(qp)

    def post_receive(self, qp, local, tag):
        qp.receives.publish(struct.pack("=HB9xQII", tag, 1, local.addr, PAGE, local.key))

    def poll(self, cq):
        """Waits for a completion, and returns its status, QP number, length and tag."""
        wait_for(lambda: cq.slot().cast("I")[0] == cq.position + 1, "a completion", PATIENCE)
        qpn, length, tag, status = struct.unpack_from("=8xII8xHxB", cq.slot())
        cq.position += 1
        cq.shared[0] = cq.position
        return status, qpn, length, tag

    def perform(self, cq, qp, opcode, local, remote=None):
        self.post(qp, opcode, local, remote)
        return self.poll(cq)[0]

    def cm_id(self, space=PS_TCP, channel=None):
        return self.make(CM_CREATE_ID, struct.pack(
            "Q4I", 0, channel or self.make(CM_CREATE_CHANNEL), space, 0, 0))

    def bind(self, cm_id, port):
        self.call(CM_BIND, struct.pack("I", cm_id) + sockaddr(self.host.address, port))

    def listen(self, port, backlog=0):
        """Returns the event channel."""
        channel = self.make(CM_CREATE_CHANNEL)
        cm_id = self.cm_id(channel=channel)
        self.bind(cm_id, port)
        self.call(CM_LISTEN, struct.pack("II", cm_id, backlog))
        return channel

    def works(self):
        """Whether a new pair of QPs carries bytes."""
        cq, source, sink = self.cq(), self.register_memfd(), self.register_memfd()
        source.memory[:8] = b"12345678"
        return (self.perform(cq, self.pair(cq)[0], WRITE, source, sink) == SUCCESS
                and sink.memory[:8] == b"12345678")
