# SPDX-License-Identifier: BSD-3-Clause
"""An engine that serves both ends through DPDK's ring port, and a program on the other core."""

import json
from statistics import mean
from typing import Any

from bench.crag import USER, heap_path, require
from bench.machine import cpus
from bench.model import Figure, Run
from own_daemons import looped_host

LINK_MTUS = {4096: 4200, 1024: 1500}  # for each RoCE MTU


def perf(options: str, heap: bool = False, mtu: int = 4096) -> Any:
    """The result of an ordinary user's crag-perf, whose exit status has vouched for the bytes."""
    engine, program = cpus()
    command = (f"taskset -c {program} crag-perf --attach {options} "
               f"--memory {'heap' if heap else 'shared'} --seconds 0.5 --json")
    with looped_host(f"-l {engine}", f"--idle spin --mtu {LINK_MTUS[mtu]}") as host:
        result = json.loads(host.plainly(command, USER).wait().stdout)
    path = heap_path(USER) if heap else "direct"
    require(result["path"] == path, f"{command} took the path {result['path']}, not {path}")
    counters, needed = result["counters"], result["packets"]["needed"]
    require(not counters.get("local_packets")
            and min(counters.get(name, 0) for name in ("tx_packets", "rx_packets")) >= needed,
            f"{command} did not send its {needed} packets through the port: {counters}")
    require(result["size"] <= mtu or needed * mtu == result["messages"] * result["size"],
            f"{command} did not run at RoCE MTU {mtu}")
    return result


def seconds_of_an_end(result: Any) -> float:
    """For each data packet, with its share of the ACKs."""
    return float(result["busy_seconds"] / 2 / result["packets"]["needed"])


def of_load(result: Any) -> str:
    return (f"the engine was {result['busy_seconds'] / result['seconds']:.0%} busy, and the TSC "
            f"ran at {result['tsc_hz'] / 1e9:.2f} GHz")


def cycles(run: Run) -> Figure:
    return Figure((run,), lambda result: seconds_of_an_end(result) * float(result["tsc_hz"]))


def gbps_of_a_core(run: Run, mtu: int) -> Figure:
    return Figure((run,), lambda result: mtu * 8 / seconds_of_an_end(result) / 1e9)


def kernel_cycles(kernel: Run, run: Run) -> Figure:
    """The mean of its two directions, as an end's cost is. `run` gives only the TSC's rate."""
    return Figure((kernel, run), lambda rates, result: float(mean(
        4096 * 8 / (gbps * 1e9) * result["tsc_hz"] for gbps in rates)), "kernel")
