# SPDX-License-Identifier: BSD-3-Clause
"""Measures Crag: with crag-perf, and with unmodified programs between two lab hosts."""

import json
import re

from bench.machine import cpus
from lab import Lab, run


def perf(figure: str, options: str) -> float:
    """One figure from `crag-perf pair`."""
    result = json.loads(run(f"crag-perf pair {options} --seconds 1 --json").stdout)
    if not result["verified"]:
        raise ChildProcessError(f"crag-perf pair {options} moved wrong bytes")
    return float(result[figure])


def perftest(program: str, size: int, options: str, user: str | None = None) -> list[float]:
    """The row of results. Each program shares the CPU of its host's daemon."""
    server, client = (f"taskset -c {cpu} {program} -d crag0 -F -s {size} {options}"
                      for cpu in cpus())
    # The lab is up only meanwhile, since its daemons would take CPU time from the peers.
    lab = Lab()
    try:
        _, finished = lab.pair(server, f"{client} {lab.a.address}", user=user)
    finally:
        lab.down()
    row = re.search(rf"^ *{size}\s+\d[\d.\s]*$", finished.stdout, re.MULTILINE)
    if not row:
        raise ChildProcessError(f"found no results in {finished}")
    return [float(number) for number in row[0].split()]


def perftest_gbps(program: str, size: int, user: str | None = None) -> float:
    _size, _iterations, _peak, average, *_ = perftest(
        program, size, "-n 30000 --noPeak --report_gbits", user)
    return average


def perftest_usec(program: str, size: int) -> float:
    """The median, one way."""
    _size, _iterations, _least, _most, typical, *_ = perftest(program, size, "-n 10000")
    return typical
