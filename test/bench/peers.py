# SPDX-License-Identifier: BSD-3-Clause
"""Measures what Crag is compared with, a core a side."""

import os
import re
import tempfile
from statistics import mean

from bench.machine import cpus, kernel_hosts
from lab import Process, run

UCX_PORT = 13337
QPERF_PORT = 19765
# Ethernet, IPv4, UDP, BTH and ICRC
ROCE_OVERHEAD = 14 + 20 + 8 + 12 + 4


def testpmd_mpps(payload: int, receiving: str, sending: str) -> float:
    """Frames that dpdk-testpmd gets across memif, each the size of a RoCE packet's."""
    frame = payload + ROCE_OVERHEAD
    with tempfile.TemporaryDirectory(prefix="crag-bench-") as folder:
        def testpmd(cpu: int, role: str, options: str) -> Process:
            # The main lcore only prints, so it shares the forwarding lcore's CPU.
            return Process(
                f"dpdk-testpmd --no-pci --in-memory --lcores 0@{cpu},1@{cpu} --vdev net_memif0,"
                f"role={role},bsize=8192,socket={folder}/memif.sock,socket-abstract=no -- "
                f"{options} --mbuf-size 4352 --txpkts {frame} "
                "--total-num-mbufs 8192 --stats-period 1",
                env={**os.environ, "RUNTIME_DIRECTORY": folder})

        with testpmd(cpus()[0], "server", f"{receiving} --disable-link-check") as receiver:
            def rates() -> list[int]:
                """Leaves out the first second with traffic, which had it only in part."""
                return [int(n) for n in re.findall(r"Rx-pps: +([1-9]\d*) ", receiver.stdout)][1:]

            receiver.wait_for_output("Rx-pps")
            with testpmd(cpus()[1], "client", sending) as sender:
                sender.wait_until(rates, "a full second of traffic", timeout=20)
                # testpmd falls back on 64 bytes if it dislikes the size.
                frames, size = re.findall(r"RX-packets: (\d+).*RX-bytes: +(\d+)\n",
                                          receiver.stdout)[-1]
                if round(int(size) / int(frames)) != frame:
                    raise ChildProcessError(f"frames were not of {frame} bytes: {sender}")
                return mean(rates()) / 1e6


def link_mpps(payload: int) -> float:
    return testpmd_mpps(payload, "--forward-mode rxonly",
                        "--forward-mode txonly --disable-link-check")


def link_usec(payload: int) -> float:
    """The mean, one way, of one frame that both ends send back. It waits for the link to be up."""
    returning = "--forward-mode io --burst 1"
    return 1 / (2 * testpmd_mpps(payload, returning, f"{returning} --tx-first"))


def link_gbps(payload: int) -> float:
    return link_mpps(payload) * payload * 8 / 1e3


def ucx(test: str, size: int, iterations: int) -> dict[str, float]:
    """The last row of ucx_perftest's results over kernel TCP, by column."""
    def perftest(side: int, arguments: str = "") -> Process:
        return Process(f"ip netns exec {kernel_hosts()[side]} taskset -c {cpus()[side]} "
                       f"ucx_perftest -p {UCX_PORT} {arguments}",
                       env={**os.environ, "UCX_TLS": "tcp", "UCX_NET_DEVICES": "wire0"})

    with perftest(0) as server:
        server.wait_for_port(UCX_PORT)
        with perftest(1, f"192.0.2.1 -t {test} -s {size} -n {iterations} "
                         f"-w {iterations // 10} -f -v") as client:
            rows = [line.split(",") for line in client.wait().stdout.splitlines()
                    if line.count(",") > 4]
        server.wait()
    return dict(zip(rows[0], map(float, rows[-1]), strict=True))


def ucx_gbps(size: int) -> float:
    iterations = min(100_000, 20_000 * 65536 // size)
    return ucx("tag_bw", size, iterations)["overall_mr"] * size * 8 / 1e9


def ucx_usec(size: int) -> float:
    """The median, one way."""
    return ucx("tag_lat", size, min(40_000, (1 << 29) // size))["50.0_percentile_lat"]


def tcp_gbps(entries: list[str]) -> float:
    """qperf's tcp_bw. `entries` has, for each of two hosts, what runs a program there."""
    server, client = (f"{entry} taskset -c {cpu} qperf" for entry, cpu in zip(entries, cpus()))
    with Process(server) as serving:
        serving.wait_for_port(QPERF_PORT)
        output = run(f"{client} 192.0.2.1 --time 1 --msg_size 64K --unify_units tcp_bw").stdout
    return float(re.findall(r"bw += +(\d+) bytes/sec", output)[0]) * 8 / 1e9


def veth_gbps() -> float:
    return tcp_gbps([f"ip netns exec {host}" for host in kernel_hosts()])
