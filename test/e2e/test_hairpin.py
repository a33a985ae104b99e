# SPDX-License-Identifier: BSD-3-Clause
"""The setting `hairpin`, on a port that returns what it is sent."""

import errno
import json
from contextlib import closing

import pytest

from lab import wait_for
from own_daemons import looped_host
from protocol import Client
from users import ALICE, BOB, refused


@pytest.mark.parametrize("hairpin", ["on", "off"])
def test_packets_between_own_qps_pass_the_port_only_with_hairpin(no_lab, hairpin):
    with looped_host("--no-huge -m 256", f"--idle sleep --hairpin={hairpin}") as host:
        result = json.loads(host.plainly("crag-perf --attach --seconds 0.05 --json").wait().stdout)

    counters, packets = result["counters"], result["packets"]
    through_port = min(counters.get(name, 0) for name in ("tx_packets", "rx_packets"))
    assert result["verified"] and packets["sent"] is None
    assert (through_port >= packets["needed"] > 0) == (hairpin == "on")
    assert ("local_packets" in counters) == (hairpin == "off")
    assert result["busy_seconds"] > 0 and result["tsc_hz"] > 0


def test_a_qp_still_cannot_pose_as_the_peer_of_anothers_qp(no_lab):
    with (looped_host("--no-huge -m 256", "--idle sleep") as host,
          closing(Client(host, ALICE).open()) as alice, closing(Client(host, BOB).open()) as bob):
        hers, _ = alice.pair(alice.cq())

        with refused(errno.EPERM, "another user"):
            bob.connect(bob.qp(bob.cq()), hers.qpn)


def test_a_connection_to_the_loopback_address_is_still_made(no_lab):
    with looped_host("--no-huge -m 256", "--idle sleep") as host:
        server = host.start("stdbuf -oL rping -s -d -a 127.0.0.1 -C 3")
        server.wait_for_output("rdma_listen")

        wait_for(lambda: not host.run("rping -c -V -a 127.0.0.1 -C 3", check=False).returncode,
                 "a connection", 10)
