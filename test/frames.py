# SPDX-License-Identifier: BSD-3-Clause
"""Builds RoCE v2 frames over IPv4, right or wrong, and puts them on the lab's bridge."""

import json
import struct
import zlib
from dataclasses import dataclass
from socket import inet_aton

from lab import ON_SWITCH, ROCE_PORT, run

RC_SEND_ONLY, RC_WRITE_ONLY, RC_ACK, UC_SEND_ONLY, UD_SEND_ONLY = 0x04, 0x0a, 0x11, 0x24, 0x64
# Offsets in a packet.
TOS, IP_LENGTH, IP_ID, TTL, IP_CHECKSUM, UDP_LENGTH, UDP_CHECKSUM = 1, 2, 4, 8, 10, 24, 26
FECN, PAYLOAD = 32, 40

SENDER = """
import socket, sys
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
for frame in sys.argv[1:]:
    link.sendto(bytes.fromhex(frame), ("br0", 0))
"""


@dataclass(frozen=True)
class Packet:
    source: str
    destination: str
    qpn: int
    psn: int
    opcode: int = RC_SEND_ONLY
    pad: int = 0
    version: int = 0
    pkey: int = 0xffff
    body: bytes = b"12345678"  # all between the BTH and the ICRC
    cut: int = 0  # bytes missing before the ICRC
    ip_id: int = 1

    def __bytes__(self):
        bth = struct.pack("!BBHII", self.opcode, self.pad << 4 | self.version, self.pkey, self.qpn,
                          1 << 31 | self.psn)
        transport = (bth + self.body)[:-self.cut or None]
        udp = struct.pack("!HHHH", 0xc000, ROCE_PORT, 8 + len(transport) + 4, 0) + transport
        ip = struct.pack("!BBHHHBBH4s4s", 0x45, 0, 20 + len(udp) + 4, self.ip_id, 0x4000, 64, 17, 0,
                         inet_aton(self.source), inet_aton(self.destination))
        return ip + udp + icrc(ip + udp)

    def altered(self, offset, bits):
        """With bits of one byte flipped after the ICRC was made."""
        packet = bytearray(bytes(self))
        packet[offset] ^= bits
        return bytes(packet)


def cm_request(source, destination, port, number, source_qp=1):
    """The REQ of rdma_cm for a TCP port. `number` is the sender's ID and QP."""
    def gid(address):
        return bytes(10) + b"\xff\xff" + inet_aton(address)

    header = struct.pack("!4B4xQH6x", 1, 7, 2, 3, number, 0x10)
    terms = struct.pack("!I4xQQ8xI12xHB5x", number, 0x106 << 16 | port, 1, number << 8, 0xffff,
                        3 << 4)
    paths = (gid(source) + gid(destination)).ljust(84, b"\0")
    addresses = struct.pack("!BBH12x4s12x4s", 0, 0x40, 50000, inet_aton(source),
                            inet_aton(destination))
    mad = (header + terms + paths + addresses).ljust(256, b"\0")
    return Packet(source, destination, 1, 0, UD_SEND_ONLY,
                  body=struct.pack("!II", 0x80010000, source_qp) + mad)


def icrc(packet):
    masked = bytearray(packet)
    for offset in (TOS, TTL, IP_CHECKSUM, IP_CHECKSUM + 1, UDP_CHECKSUM, UDP_CHECKSUM + 1, FECN):
        masked[offset:offset + 1] = b"\xff"
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def with_ip_checksum(packet):
    total = sum(struct.unpack("!5H2x4H", packet[:20]))
    checksum = struct.pack("!H", -total % 0xffff)
    return packet[:IP_CHECKSUM] + checksum + packet[IP_CHECKSUM + 2:]


def inject(host, *packets, vlan=None):
    """Sends the packets to a host in order, padded as a NIC pads short frames."""
    [interface] = json.loads(host.run(f"ip -j link show {host.interface}").stdout)
    tag = f"8100{vlan:04x}" if vlan else ""
    ethernet = bytes.fromhex(interface["address"].replace(":", "") + f"020000000099{tag}0800")
    frames = [(ethernet + with_ip_checksum(bytes(packet))).ljust(60, b"\0") for packet in packets]
    run([*ON_SWITCH, "/usr/bin/python3", "-c", SENDER, *(frame.hex() for frame in frames)])
