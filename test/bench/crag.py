# SPDX-License-Identifier: BSD-3-Clause
"""Measures Crag: with crag-perf, with unmodified programs between two lab hosts, and simulated."""

import json
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from bench.machine import built, cpus
from bench.peers import tcp_gbps
from lab import Lab, Shape, run

WRITES = 30_000
ATTEMPTS = 3
SEEDS = count(1)


def require(holds: object, complaint: str) -> None:
    """A run that did not do what its row says gives no figure."""
    if not holds:
        raise ChildProcessError(complaint)


def perf(options: str, path: str = "direct", seconds: float = 0.5) -> Any:
    """The result of `crag-perf pair`, whose exit status has vouched for the bytes."""
    command = f"crag-perf pair {options} --seconds {seconds} --json"
    result = json.loads(run(command, timeout=600).stdout)
    require(result["path"] == path, f"{command} took the path {result['path']}, not {path}")
    require(path != "proc_mem" or result["daemon_file_bytes"] >= payload(result),
            f"{command} did not copy its payload through /proc/self/mem: {result}")
    require("--loss" not in options or result["counters"].get("retransmitted_packets"),
            f"{command} lost nothing")
    return result


def payload(result: Any) -> int:
    return int(result["messages"] * result["size"])


def simulation() -> Any:
    """Each call has another seed."""
    return json.loads(run([built("test/sim/sim-figures"), next(SEEDS)], timeout=300).stdout)


@contextmanager
def brief_lab(options: str = "") -> Iterator[Lab]:
    """A lab is up only meanwhile, since its daemons would take CPU time from the peers."""
    lab = Lab(Shape(options=options))
    try:
        yield lab
    finally:
        lab.down()


def perftest_row(output: str, size: int) -> list[float]:
    row = re.search(rf"^ *{size}[ \t]+\d+([ \t]+([\d.]+|inf|-?nan))+[ \t]*$", output,
                    re.MULTILINE)
    if not row:
        raise ChildProcessError(f"found no results in {output}")
    return [float(number) for number in row[0].split()]


def average_bandwidth(output: str, size: int) -> float:
    _size, _iterations, _peak, average, *_ = perftest_row(output, size)
    return average


def typical_latency(output: str, size: int) -> float:
    """The median, one way."""
    _size, _iterations, _least, _most, typical, *_ = perftest_row(output, size)
    return typical


def calibrated(measure: Callable[[], float]) -> float:
    """perftest prints a rate of 0, or a time of inf, if preempted while it calibrates its clock."""
    for _ in range(ATTEMPTS):
        if 0 < (value := measure()) < math.inf:
            return value
    raise ChildProcessError(f"perftest could not calibrate its clock in {ATTEMPTS} runs: stop what "
                            "else is running")


def perftest(lab: Lab, program: str, size: int, options: str, user: str | None = None) -> str:
    """Each program shares the CPU of its host's daemon."""
    server, client = (f"taskset -c {cpu} {program} -d crag0 -F -s {size} {options}"
                      for cpu in cpus())
    return lab.pair(server, f"{client} {lab.a.address}", user=user)[1].stdout


def perftest_gbps(program: str, size: int, user: str | None = None) -> float:
    def measure() -> float:
        with brief_lab() as lab:
            output = perftest(lab, program, size, f"-n {WRITES} --noPeak --report_gbits", user)
            counts = Path(f"/proc/{lab.a.status()['pid']}/io").read_text().split()
        through_files = int(counts[counts.index("wchar:") + 1]) >= WRITES * size
        require(through_files == bool(user), f"{program} as {user or 'root'} took the wrong path")
        return average_bandwidth(output, size)

    return calibrated(measure)


def perftest_usec(program: str, size: int) -> float:
    with brief_lab() as lab:
        return calibrated(lambda: typical_latency(perftest(lab, program, size, "-n 10000"), size))


def tap_gbps() -> float:
    with brief_lab() as lab:
        return tcp_gbps([f"crag-lab exec {host.name}" for host in lab.hosts])


def sleeping_percent() -> float:
    """Of a core, over all threads of a daemon that has nothing to do."""
    with brief_lab("--idle sleep") as lab:
        threads = list(Path(f"/proc/{lab.a.status()['pid']}/task").glob("*/schedstat"))

        def clocks() -> tuple[int, int]:
            return sum(int(each.read_text().split()[0]) for each in threads), time.monotonic_ns()

        used, began = clocks()
        time.sleep(1)
        used_since, ended = clocks()
    return 100 * (used_since - used) / (ended - began)
