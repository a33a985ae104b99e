# SPDX-License-Identifier: BSD-3-Clause
"""Independent decoders understand what Crag puts on the wire."""

import pytest
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

from lab import decode, run
from verbs_check import check, ipv6_gid

RC, UC, UD = range(0x00, 0x15), range(0x20, 0x2c), (0x64, 0x65)
PROBE, SACK = 0xd8, 0xd9
# These guess at protocols within the payload, and call it malformed when the guess is wrong.
NO_GUESSES = ("--disable-protocol rpcordma --disable-heuristic mellanox_eoib "
              "--disable-heuristic eth_over_ib")


def ids_with_a_right_icrc(file):
    """By source. scapy's RoCE module knows only IPv4."""
    ids = {}
    for frame in rdpcap(str(file), count=1000):
        # It would count the padding of a short frame as part of the packet.
        if BTH in frame and "Padding" not in frame:
            assert frame[BTH].compute_icrc(b"") == bytes(frame)[-4:], frame.summary()
            ids.setdefault(frame["IP"].src, set()).add(frame["IP"].id)
    assert len(ids) == 2
    return ids


@pytest.mark.parametrize("family", ["ip", "ipv6"])
@pytest.mark.parametrize("link", [pytest.param(link, marks=pytest.mark.lab(link=link))
                                  for link in ("veth", "shared,udp")])
def test_every_opcode_is_decoded_and_nothing_is_malformed(lab, tmp_path, link, family):
    file = tmp_path / "crag.pcapng"
    gid = ipv6_gid(lab.a) if family == "ipv6" else 0

    with lab.capture(file):
        check(lab.a, lab.b, f"--gid {gid} --scenarios sizes,atomics,uc,ud --max-size 4000")

    opcodes, ports = zip(*decode(file, "infiniband.bth.opcode", "udp.srcport",
                                 where=f"{family} and infiniband"))
    assert {int(opcode) for opcode in opcodes} - {PROBE} == {*RC, *UC, *UD, SACK}
    assert min(int(port.split(",")[0]) for port in ports) >= 0xc000
    # The kernel gives a datagram its checksum, and leaves the padding to the NIC.
    wrong = "udp.checksum != 0 or frame.len < 60" if link == "veth" else "udp.checksum.status == 0"
    faulty = run(f"tshark -n -r {file} {NO_GUESSES} -o ip.check_checksum:TRUE "
                 "-o udp.check_checksum:TRUE -Y 'udp and (not infiniband or _ws.malformed or "
                 f"ip.checksum.status == 0 or ip.flags.df == 0 or {wrong})'")
    assert faulty.stdout == ""
    if family == "ip":
        # The packets of one send are numbered.
        for host, ids in ids_with_a_right_icrc(file).items():
            assert (ids == {0}) if link == "veth" else {0, 1, 2} <= ids, host
