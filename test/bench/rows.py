# SPDX-License-Identifier: BSD-3-Clause
"""The comparisons. Neighbours share a run where they can, so the order saves time."""

from functools import partial
from typing import Any

from bench import crag, dedicated, guests, netpipe, peers, ports
from bench.bad_links import BAD_LINKS, TCP_ON_BAD_LINKS
from bench.crag import (USER, perf, perf_on_heap, perftest_gbps, perftest_usec, simulation,
                        verbs_bench)
from bench.machine import copy_and_crc_gbps, copy_and_crc_rates, cores_held
from bench.model import Figure, Row, Run, Section, pick
from bench.restart import RESTARTS

WRITE, READ, SEND = (partial(perf, f"--op {op} --size 64K") for op in ("write", "read", "send"))
SMALL = partial(perf, "--size 64")
PINGS = partial(perf, "--op send --size 64 --latency")
BESIDE_BULK = partial(perf, "--op send --size 64 --latency --bulk 64K")
FEW, MANY = 20_000, 200_000
FEW_QPS, MANY_QPS = (partial(perf, f"--attach --size 64 --idle-qps {count - 1}", seconds=0.01)
                     for count in (FEW, MANY))
RING_64K, RING_64 = (partial(dedicated.perf, f"--size {size}") for size in ("64K", "64"))
RING_PINGS = partial(dedicated.perf, "--op send --size 64 --latency")
RING_MTU_1024 = partial(RING_64K, mtu=1024)
LINK_4K = partial(peers.link_gbps, 4096)
LINK_64 = pick(partial(peers.link_mpps, 64), name="link")

UCX_64K = pick(partial(peers.ucx_gbps, 65536), name="UCX")
UCX_LATENCY = pick(partial(peers.ucx_usec, 64), name="UCX")
LIMIT = Figure((LINK_4K, copy_and_crc_gbps), lambda *rates: 1 / sum(1 / float(n) for n in rates),
               "limit")
MPI_1M = pick(partial(netpipe.tcp_gbps, 1 << 20), name="TCP")
MPI_LATENCY = pick(partial(netpipe.tcp_usec, 64), name="TCP")
ONE_QP = pick(SMALL, "mmsgs", name="one QP")


def gbps(run: Run, name: str = "") -> Figure:
    return pick(run, "gbps", name=name)


def small(options: str) -> Figure:
    return pick(partial(perf, f"--size 64 {options}"), "mmsgs")


def of_bulk(result: Any) -> str:
    bulk = result["bulk"]
    return f"the bulk QP kept {bulk['bytes_in_flight']:,} B in flight at {bulk['gbps']:.1f} Gb/s"


def per_qp(run: Run, count: int, name: str = "") -> Figure:
    return Figure((run,), lambda result: float(result["setup_seconds"]) * 1e6 / count, name)


def write_bw(user: str | None = None, io_uring: bool = True) -> Figure:
    return pick(partial(perftest_gbps, "ib_write_bw", 65536, user, io_uring))


def send_lat(user: str | None = None, io_uring: bool = True) -> Figure:
    return pick(partial(perftest_usec, "ib_send_lat", 64, user, io_uring))


def on_port(stage: crag.Stage, name: str = "") -> Figure:
    return pick(partial(perftest_gbps, "ib_write_bw", 65536, USER, stage=stage), name=name)


def latency_on_port(stage: crag.Stage, name: str = "") -> Figure:
    return pick(partial(perftest_usec, "ib_send_lat", 64, USER, stage=stage), name=name)


def at_ten_times(name: str, title: str, measure: str, few: int) -> Row:
    """A cost that must not grow with the number of other objects."""
    return Row(name, title.format(f"{10 * few:,}"), "µs",
               pick(partial(verbs_bench, measure, 10 * few)),
               pick(partial(verbs_bench, measure, few), name=f"of {few:,}"), at_most=3)


def simulated(name: str, title: str, scene: str, key: str, **target: Any) -> Row:
    return Row(name, title, "", pick(simulation, scene, key), counts_faults=key == "qps_in_error",
               **target)


A_CORE_A_SIDE = [
    Row("write-64k", "64 KiB WRITE", "Gb/s", gbps(WRITE), UCX_64K, at_least=3, by_distance=True),
    Row("write-64k-link", "64 KiB WRITE", "Gb/s", gbps(WRITE), pick(LINK_4K, name="link")),
    Row("write-64k-limit", "64 KiB WRITE", "Gb/s", gbps(WRITE), LIMIT),
    Row("read-64k-limit", "64 KiB READ", "Gb/s", gbps(READ), LIMIT),
    Row("read-64k", "64 KiB READ", "Gb/s", gbps(READ), UCX_64K, at_least=3, by_distance=True),
    Row("send-64k", "64 KiB SEND", "Gb/s", gbps(SEND), UCX_64K, at_least=3, by_distance=True),
    Row("send-64k-limit", "64 KiB SEND", "Gb/s", gbps(SEND), LIMIT),
    Row("write-64", "64 B WRITE", "M/s", ONE_QP, LINK_64, at_least=0.45, by_distance=True),
    Row("send-64", "64 B SEND", "M/s", small("--op send"), LINK_64, by_distance=True),
    Row("send-64-latency", "64 B SEND, latency", "µs", pick(PINGS, "usec"), UCX_LATENCY,
        at_most=0.12, by_distance=True),
    Row("send-64-latency-link", "64 B SEND, latency", "µs", pick(PINGS, "usec"),
        pick(partial(peers.link_usec, 64), name="link"), by_distance=True),
    Row("write-64k-heap", "64 KiB WRITE between malloc'd buffers", "Gb/s", gbps(perf_on_heap),
        gbps(WRITE, "direct"), at_least=0.6),
    Row("write-64k-heap-unprivileged", "the same, for an unprivileged client of a root daemon",
        "Gb/s", gbps(partial(perf_on_heap, USER)), gbps(WRITE, "direct"), at_least=0.45,
        against_copying=1.5),
]

A_CORE_EACH = [
    Row("dedicated-write-64k", "64 KiB WRITE, shared memory", "Gb/s", gbps(RING_64K)),
    Row("dedicated-write-64k-heap", "the same, on the heap", "Gb/s",
        gbps(partial(RING_64K, heap=True))),
    Row("dedicated-write-64", "64 B WRITE, shared memory", "M/s", pick(RING_64, "mmsgs")),
    Row("dedicated-write-64-heap", "the same, on the heap", "M/s",
        pick(partial(RING_64, heap=True), "mmsgs")),
    Row("dedicated-send-64-latency", "64 B SEND, latency, shared memory", "µs",
        pick(RING_PINGS, "usec")),
    Row("dedicated-send-64-latency-heap", "the same, on the heap", "µs",
        pick(partial(RING_PINGS, heap=True), "usec")),
]

ENGINE_COST = [
    Row("engine-4k", "a 4 KiB packet of a WRITE, for each end", "cycles",
        dedicated.cycles(RING_64K), dedicated.kernel_cycles(copy_and_crc_rates, RING_64K),
        at_most=1.3, note=dedicated.of_load),
    Row("engine-mtu-4096", "64 KiB WRITE for each core, at RoCE MTU 4096", "Gb/s",
        dedicated.gbps_of_a_core(RING_64K, 4096)),
    Row("engine-mtu-1024", "the same, at RoCE MTU 1024", "Gb/s",
        dedicated.gbps_of_a_core(RING_MTU_1024, 1024), note=dedicated.of_load),
    Row("engine-64", "a 64 B WRITE, for each end", "cycles", dedicated.cycles(RING_64), at_most=100,
        note=dedicated.of_load),
]

SHARED_CORES = [
    Row("ib_write_bw-unprivileged", "`ib_write_bw`, 64 KiB, as an ordinary user", "Gb/s",
        write_bw(USER), UCX_64K, at_least=1.7),
    Row("ib_write_bw", "the same, as root", "Gb/s", write_bw(), UCX_64K, at_least=1.7),
    Row("ib_write_bw-no-io_uring", "the same, as a user who is refused io_uring", "Gb/s",
        write_bw(USER, io_uring=False), UCX_64K),
    *(Row(f"{program}-unprivileged", f"`{program}`, 64 KiB, as an ordinary user", "Gb/s",
          pick(partial(perftest_gbps, program, 65536, USER)), UCX_64K, at_least=1.7)
      for program in ("ib_read_bw", "ib_send_bw")),
    Row("ib_send_lat-unprivileged", "`ib_send_lat`, 64 B, as an ordinary user", "µs",
        send_lat(USER), UCX_LATENCY, at_most=0.9),
    Row("ib_send_lat", "the same, as root", "µs", send_lat(), UCX_LATENCY, at_most=1.3),
    Row("ib_send_lat-no-io_uring", "the same, as a user who is refused io_uring", "µs",
        send_lat(USER, io_uring=False), UCX_LATENCY),
    Row("ib_write_lat", "`ib_write_lat`, 64 B, which spins on memory, as an ordinary user", "µs",
        pick(partial(perftest_usec, "ib_write_lat", 64, USER)), UCX_LATENCY, at_most=2.5),
    Row("mpi-1m-unprivileged", "Open MPI, 1 MiB ping-pong, as an ordinary user", "Gb/s",
        pick(partial(netpipe.crag_gbps, 1 << 20, USER)), MPI_1M, at_least=1.3),
    Row("mpi-1m", "the same, as root", "Gb/s", pick(partial(netpipe.crag_gbps, 1 << 20)), MPI_1M),
    Row("mpi-64-latency-unprivileged", "Open MPI, 64 B latency, as an ordinary user", "µs",
        pick(partial(netpipe.crag_usec, 64, USER)), MPI_LATENCY, at_most=0.9),
    Row("mpi-64-latency", "the same, as root", "µs", pick(partial(netpipe.crag_usec, 64)),
        MPI_LATENCY),
    Row("sleeping", "an idle daemon that is set to sleep", "% of a core",
        pick(crag.sleeping_percent), at_most=2),
]

PORTS = [
    Row("udp-write", "UDP socket: `ib_write_bw`, 64 KiB", "Gb/s", on_port(ports.sockets), UCX_64K,
        at_least=0.8),
    Row("udp-latency", "UDP socket: `ib_send_lat`, 64 B", "µs", latency_on_port(ports.sockets),
        UCX_LATENCY),
    Row("udp-idle", "UDP socket: an idle daemon", "% of a core",
        pick(partial(crag.sleeping_percent, ports.sockets)), at_most=2),
    Row("udp-start", "UDP socket: `crag up`", "s", pick(ports.start_seconds), at_most=2),
    Row("shared-write", "shared NIC: `ib_write_bw`, 64 KiB", "Gb/s", on_port(ports.shared),
        on_port(ports.af_packet, "af_packet"), at_least=2),
    Row("shared-latency", "shared NIC: `ib_send_lat`, 64 B", "µs", latency_on_port(ports.shared),
        latency_on_port(ports.af_packet, "af_packet")),
    Row("shared-idle", "shared NIC: an idle daemon", "% of a core",
        pick(partial(crag.sleeping_percent, ports.shared)), at_most=2),
    Row("shared-tcp", "kernel TCP beside an idle shared port", "Gb/s",
        pick(partial(ports.tcp_beside_shared_gbps, True)),
        pick(partial(ports.tcp_beside_shared_gbps, False), name="no Crag"), at_least=0.9),
    Row("shared-tcp-offloads", "the same, where the NIC would get TCP in large frames", "Gb/s",
        pick(partial(ports.tcp_beside_shared_gbps, True, True)),
        pick(partial(ports.tcp_beside_shared_gbps, False, True), name="no Crag")),
    Row("tap-tcp", "kernel TCP through crag0's tap", "Gb/s", pick(crag.tap_gbps),
        pick(peers.veth_gbps, name="veth"), at_least=0.5),
]

SCALE = [
    Row("qps-idle", "64 B WRITE beside 20,000 idle QPs", "M/s", small(f"--idle-qps {FEW}"), ONE_QP,
        at_least=0.95),
    Row("qps-active", "64 B WRITE on 20,000 QPs in turn", "M/s", small(f"--qps {FEW}"), ONE_QP,
        at_least=0.5, note=lambda result: f"lists of {result['batch']}, as on the one QP"),
    Row("qp-setup", "setting up a QP, of 200,000", "µs", per_qp(MANY_QPS, MANY),
        per_qp(FEW_QPS, FEW, "of 20,000"), at_most=1.25),
    Row("qp-memory", "the daemon's memory for a QP, of 200,000, rings aside", "B",
        pick(MANY_QPS, "daemon_bytes_per_qp"), at_most=2048),
    # The whole round trip, since all of the wait is in one direction.
    Row("beside-bulk", "64 B SEND beside a bulk QP: p99 of the round trip", "µs",
        Figure((BESIDE_BULK,), lambda result: 2 * float(result["latency"]["p99"])),
        pick(BESIDE_BULK, "bulk", "drain_usec", name="drain"), at_most=2, note=of_bulk,
        against_go_back_n=0.25),
    Row("beside-bulk-rate", "that bulk QP's 64 KiB WRITEs", "Gb/s",
        pick(BESIDE_BULK, "bulk", "gbps"), gbps(WRITE, "alone"), against_go_back_n=0.9),
    Row("loss-0.1", "64 KiB WRITE at 0.1% loss", "Gb/s", gbps(partial(perf, "--loss 0.1")),
        gbps(WRITE, "lossless"), at_least=0.8),
    Row("loss-1", "64 KiB WRITE at 1% loss", "Gb/s", gbps(partial(perf, "--loss 1")),
        gbps(WRITE, "lossless"), at_least=0.35),
]

REGIONS_AND_USERS = [
    Row("register-4k", "registering and deregistering 4 KiB of heap", "µs",
        pick(partial(verbs_bench, "heap", 5000)), against_copying=2),
    at_ten_times("deregister-many-cqs", "deregistering a region, beside {} CQs", "cqs", 4000),
    at_ten_times("register-many-memfds", "registering a memfd, of {}", "memfds", 500),
    Row("beside-1000-qps", "64 KiB WRITE on one QP, beside another user's 1,000 busy QPs", "Gb/s",
        pick(partial(verbs_bench, "write", 1, crowd=1000)),
        pick(partial(verbs_bench, "write", 1), name="alone"), at_least=0.2),
]

SIMULATED = [
    simulated("incast", "100-to-1 incast: share of the link", "incast", "share", at_least=0.9),
    simulated("incast-fairness", "its Jain fairness", "incast", "fairness", at_least=0.95),
    simulated("incast-errors", "its QPs in error", "incast", "qps_in_error", at_most=0),
    simulated("incast-no-dcqcn", "without DCQCN: share of the link", "incast_without_dcqcn",
              "share"),
    simulated("incast-no-dcqcn-fairness", "its Jain fairness", "incast_without_dcqcn", "fairness"),
    simulated("incast-no-dcqcn-errors", "its QPs in error", "incast_without_dcqcn", "qps_in_error"),
    simulated("incast-no-ecn", "with selective repeat, and neither ECN nor PFC: share of the link",
              "incast_without_ecn", "share", at_least=0.9),
    simulated("incast-no-ecn-fairness", "its Jain fairness", "incast_without_ecn", "fairness",
              at_least=0.95),
    simulated("incast-no-ecn-errors", "its QPs in error", "incast_without_ecn", "qps_in_error",
              at_most=0),
    simulated("beside-dcqcn", "such a QP beside a NIC that runs DCQCN: its share of the link",
              "beside_dcqcn", "share", at_least=0.2, at_most=0.8),
    simulated("no-window", "a DCQCN sender with no window, at twice the engine's speed: share of "
              "the engine's rate", "outrun", "share", at_least=0.8),
    simulated("no-window-no-dcqcn", "the same without DCQCN", "outrun_without_dcqcn", "share"),
]

EMULATED = [
    Row("emulated-ib_write_bw", "`ib_write_bw`, 64 KiB, emulated", "Mb/s",
        pick(partial(guests.write_mbps, True)),
        pick(partial(guests.write_mbps, False), name="Soft-RoCE")),
    Row("emulated-ib_send_lat", "`ib_send_lat`, 64 B, emulated", "µs",
        pick(partial(guests.send_usec, True)),
        pick(partial(guests.send_usec, False), name="Soft-RoCE")),
]

SECTIONS = [
    Section("A core a side", A_CORE_A_SIDE, each_round=cores_held),
    Section("A program and an engine on a core each", A_CORE_EACH),
    Section("The engine's own cost", ENGINE_COST),
    Section("Unmodified programs, on shared cores", SHARED_CORES),
    Section("Ports, for an ordinary user on shared cores", PORTS),
    Section("Many QPs, fairness and loss", SCALE, each_round=cores_held),
    Section("A bad link, with 50 µs of delay each way", BAD_LINKS, each_round=cores_held),
    # Apart, since the daemons share their cores with TCP, and so must be able to yield.
    Section("Kernel TCP on that link, through Crag's tap and net_impair", TCP_ON_BAD_LINKS),
    Section("An ordinary user's regions, and another user's load", REGIONS_AND_USERS),
    Section("A restart under load", RESTARTS),
    Section("Congestion, simulated", SIMULATED),
    Section("Against Soft-RoCE, in emulated guests", EMULATED, guests.booted),
]

SWEPT_SIZES = [64 << 2 * step for step in range(8)]


def size_name(size: int) -> str:
    return next(f"{size >> shift} {unit}" for shift, unit in ((20, "MiB"), (10, "KiB"), (0, "B"))
                if size >> shift)


def swept(title: str, unit: str, options: str, key: str, ucx: Any) -> Section:
    return Section(title, [
        Row(f"{key}-{size}", f"{size_name(size)} SEND", unit,
            pick(partial(perf, f"--op send --size {size} {options}", seconds=0.3), key),
            pick(partial(ucx, size), name="UCX")) for size in SWEPT_SIZES],
        each_round=cores_held)


SWEEP = [swept("Bandwidth", "Gb/s", "", "gbps", peers.ucx_gbps),
         swept("Latency, one way", "µs", "--latency", "usec", peers.ucx_usec)]
