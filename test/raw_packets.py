# SPDX-License-Identifier: BSD-3-Clause
"""Frames for raw packet QPs, `verbs-raw` to carry them, and checks that every port must pass."""

import struct
from dataclasses import dataclass, replace
from ipaddress import ip_address

from lab import run, wait_for

TCP, UDP = 6, 17
FIN, PSH, ACK = 0x01, 0x08, 0x10
# No host has this address, so the bridge floods frames for it.
NOBODY = bytes.fromhex("020000000077")
PORT = 5001
SOURCES = {4: "198.51.100.1", 6: "2001:db8:1::1"}
DESTINATIONS = {4: "198.51.100.2", 6: "2001:db8:1::2"}


def checksum(data):
    total = sum(struct.unpack(f"!{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    return struct.pack("!H", -total % 0xffff)


@dataclass(frozen=True)
class Frame:
    version: int = 4
    protocol: int = TCP
    payload: bytes = b"an odd number of bytes."
    source_port: int = 4000
    port: int = PORT
    mac: bytes = NOBODY
    sequence: int = 2**32 - 5000
    ip_id: int = 2**16 - 10
    flags: int = ACK | PSH | FIN
    summed: bool = True

    @property
    def addresses(self):
        return b"".join(ip_address(table[self.version]).packed for table in (SOURCES, DESTINATIONS))

    @property
    def ports(self):
        return struct.pack("!HH", self.source_port, self.port)

    def _with_checksum(self, before, after, covered=b""):
        return before + (checksum(covered + before + after) if self.summed else b"??") + after

    def _transport(self):
        if self.protocol == TCP:
            before = struct.pack("!IIBBH", self.sequence % 2**32, 1, 5 << 4, self.flags, 1000)
            after = b"\0\0" + self.payload
        else:
            before, after = struct.pack("!H", 8 + len(self.payload)), self.payload
        pseudo = self.addresses + struct.pack("!HH", self.protocol, 6 + len(before + after))
        return self._with_checksum(self.ports + before, after, pseudo)

    def __bytes__(self):
        transport = self._transport()
        if self.version == 4:
            network = b"\x08\x00" + self._with_checksum(
                struct.pack("!BBHHHBB", 0x45, 0, 20 + len(transport), self.ip_id % 2**16, 0x4000,
                            64, self.protocol), self.addresses)
        else:
            network = struct.pack("!HIHBB", 0x86dd, 6 << 28, len(transport), self.protocol,
                                  64) + self.addresses
        return self.mac + bytes.fromhex("020000000078") + network + transport

    def request(self, kind):
        return f"{kind}:{bytes(self).hex()}"

    def large_request(self, mss, size):
        return f"{replace(self, payload=b'', summed=False).request('tso')}:{mss}:{size}"

    def segments(self, mss, size):
        """What the large request must become."""
        data = bytes(n % 251 for n in range(size))
        return [replace(self, payload=data[at:at + mss], sequence=self.sequence + at,
                        ip_id=self.ip_id + at // mss, flags=self.flags if at + mss >= size else ACK)
                for at in range(0, size or 1, mss)]


def send(host, *requests):
    """Returns the status of each."""
    return host.run(["verbs-raw", "send", *requests]).stdout.splitlines()


@dataclass(frozen=True)
class Arrival:
    flow: int
    queue: int
    intact: bool
    frame: bytes


class Receiver:
    def __init__(self, host, *flows):
        self.process = host.start(["verbs-raw", "receive", *flows])
        self.process.wait_for_output("ready\n")

    def take(self, count):
        """Waits for that many frames, and returns all that have come."""
        wait_for(lambda: self.process.stdout.count("\n") > count, f"{count} frames")
        rows = [line.split() for line in self.process.stdout.split("\n")[1:-1]]
        return [Arrival(int(flow), int(queue), intact == "1", bytes.fromhex(frame))
                for flow, queue, intact, frame in rows]


def check_offloads(lab, sender, file):
    """
    Has a host make two large sends of 60 KB and four checksummed frames. They are judged behind
    host a's veth, whose offloads are off. Returns how the sender's counters grew.
    """
    size, mss = 60001, 1400
    large = [Frame(version) for version in (4, 6)]
    small = [Frame(version, protocol) for version in (4, 6) for protocol in (TCP, UDP)]
    segments = [segment for frame in large for segment in frame.segments(mss, size)]
    receiver = Receiver(lab.a, f"trap:0:tcp:{PORT}", f"trap:0:udp:{PORT}")

    with lab.capture(file, f"port {PORT}", "port-a"), sender.counting() as grown:
        statuses = send(sender, *(frame.large_request(mss, size) for frame in large),
                        *(replace(frame, summed=False).request("sum") for frame in small))
        assert statuses == ["success"] * 6
        arrivals = receiver.take(len(segments + small))

    assert {(arrival.frame, arrival.intact) for arrival in arrivals} == {
        (bytes(frame), True) for frame in segments + small}
    fields = ("tcp.seq_raw", "tcp.len", "tcp.checksum.status", "udp.checksum.status",
              "ip.checksum.status")
    rows = run(["tshark", "-n", "-r", file, "-Y", "ip or ipv6", "-T", "fields",
                *(f"-o{layer}.check_checksum:TRUE" for layer in ("ip", "tcp", "udp")),
                *(f"-e{field}" for field in fields)]).stdout.splitlines()
    assert rows == [
        (f"{frame.sequence % 2**32}\t{len(frame.payload)}\t1\t" if frame.protocol == TCP
         else "\t\t\t1") + ("\t1" if frame.version == 4 else "\t") for frame in segments + small]
    return grown


def check_corruption(sender, host):
    """A frame with any of its checksums wrong arrives whole, without IBV_WC_IP_CSUM_OK."""
    def flipped(frame, at):
        return frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1:]

    good = [bytes(Frame(version, protocol)) for version in (4, 6) for protocol in (TCP, UDP)]
    bad = [flipped(frame, len(frame) - 1) for frame in good] + [frame[:-1] for frame in good]
    bad.append(flipped(good[0], 14 + 10))
    receiver = Receiver(host, f"sniff:0:tcp:{PORT}", f"sniff:0:udp:{PORT}")

    send(sender, *(f"plain:{frame.hex()}" for frame in good + bad))

    assert {arrival.frame: arrival.intact for arrival in receiver.take(len(good + bad))} == {
        frame: frame in good for frame in good + bad}
