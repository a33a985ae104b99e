# SPDX-License-Identifier: BSD-3-Clause
"""An independent decoder understands what Crag puts on the wire."""

import pytest

from lab import decode, run
from verbs_check import check, ipv6_gid

RC, UC, UD = range(0x00, 0x15), range(0x20, 0x2c), (0x64, 0x65)
# These guess at protocols within the payload, and call it malformed when the guess is wrong.
NO_GUESSES = ("--disable-protocol rpcordma --disable-heuristic mellanox_eoib "
              "--disable-heuristic eth_over_ib")


@pytest.mark.lab(link="veth")
@pytest.mark.parametrize("family", ["ip", "ipv6"])
def test_every_opcode_is_decoded_and_nothing_is_malformed(lab, tmp_path, family):
    file = tmp_path / "crag.pcapng"
    gid = ipv6_gid(lab.a) if family == "ipv6" else 0

    with lab.capture(file):
        check(lab.a, lab.b, f"--gid {gid} --scenarios sizes,atomics,uc,ud --max-size 4000")

    opcodes, ports = zip(*decode(file, "infiniband.bth.opcode", "udp.srcport",
                                 where=f"{family} and infiniband"))
    assert {int(opcode) for opcode in opcodes} == {*RC, *UC, *UD}
    assert min(int(port.split(",")[0]) for port in ports) >= 0xc000
    faulty = run(f"tshark -n -r {file} {NO_GUESSES} -o ip.check_checksum:TRUE -Y "
                 "'udp and (not infiniband or _ws.malformed or ip.checksum.status == 0 or "
                 "ip.flags.df == 0 or udp.checksum != 0 or frame.len < 60)'")
    assert faulty.stdout == ""
