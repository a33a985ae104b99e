# SPDX-License-Identifier: BSD-3-Clause
"""The table of comparisons."""

from collections.abc import Callable
from dataclasses import dataclass

from bench import netpipe
from bench.crag import perf, perftest_gbps, perftest_usec
from bench.peers import link_gbps, link_mpps, ucx_gbps, ucx_usec


@dataclass(frozen=True)
class Peer:
    name: str
    unit: str
    measure: Callable[[], float]


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[], float]  # Crag, in the peer's unit
    peer: Peer
    at_least: float | None = None  # targets for Crag's figure over the peer's
    at_most: float | None = None


UCX_64K = Peer("UCX", "Gb/s", lambda: ucx_gbps(65536))
UCX_LATENCY = Peer("UCX", "us", lambda: ucx_usec(64))
LINK_4K = Peer("link", "Gb/s", lambda: link_gbps(4096))
LINK_64 = Peer("link", "M/s", lambda: link_mpps(64))
MPI_1M = Peer("TCP", "Gb/s", lambda: netpipe.tcp_gbps(1 << 20))
MPI_LATENCY = Peer("TCP", "us", lambda: netpipe.tcp_usec(64))

ROWS = [
    Row("write-64k", lambda: perf("gbps", "--op write --size 65536"), UCX_64K, at_least=2),
    Row("write-64k-link", lambda: perf("gbps", "--op write --size 65536"), LINK_4K),
    Row("read-64k", lambda: perf("gbps", "--op read --size 65536"), UCX_64K),
    Row("send-64k", lambda: perf("gbps", "--op send --size 65536"), UCX_64K),
    Row("write-64", lambda: perf("mmsgs", "--op write --size 64"), LINK_64, at_least=0.25),
    Row("send-64-latency", lambda: perf("usec", "--op send --size 64 --latency"), UCX_LATENCY),
    Row("ib_write_bw", lambda: perftest_gbps("ib_write_bw", 65536), UCX_64K, at_least=1),
    Row("ib_write_bw-unprivileged", lambda: perftest_gbps("ib_write_bw", 65536, "nobody"), UCX_64K),
    Row("ib_send_lat", lambda: perftest_usec("ib_send_lat", 64), UCX_LATENCY, at_most=2),
    Row("ib_write_lat", lambda: perftest_usec("ib_write_lat", 64), UCX_LATENCY, at_most=12),
    Row("mpi-1m", lambda: netpipe.crag_gbps(1 << 20), MPI_1M),
    Row("mpi-64-latency", lambda: netpipe.crag_usec(64), MPI_LATENCY),
]
