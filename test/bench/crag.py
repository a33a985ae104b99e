# SPDX-License-Identifier: BSD-3-Clause
"""Measures Crag: with crag-perf, with unmodified programs between two lab hosts, and simulated."""

import json
import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from bench import builds
from bench.machine import built, cpus
from bench.peers import tcp_gbps
from lab import PERFTEST_PORT, Host, Hosts, Lab, Shape, run

WRITES = 30_000
ATTEMPTS = 3
SEEDS: dict[builds.Build, Iterator[int]] = defaultdict(lambda: count(1))
USER, OTHER_USER = "nobody", "daemon"
# Brings two hosts up, with a daemon each.
Stage = Callable[[], AbstractContextManager[Hosts]]


def require(holds: object, complaint: str) -> None:
    """A run that did not do what its row says gives no figure."""
    if not holds:
        raise ChildProcessError(complaint)


def heap_path(user: str | None = None, io_uring: bool = True) -> str:
    """The way that the build in use should take to that user's heap."""
    if not builds.current().pins:
        return "proc_mem" if user else "process_vm"
    kernel = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return "pinned" if io_uring and kernel >= [6, 12] else "relayed"


def paths_taken(client: Any) -> set[str]:
    """By the regions of a client in `crag status`, as crag-perf would name them."""
    names = {"mapped": "direct", "copied": client.get("copy_path")}
    return {names.get(way) or way for way, regions in client["regions"].items() if regions}


def perf(options: str, path: str = "direct", seconds: float = 0.5) -> Any:
    """The result of `crag-perf pair`, whose exit status has vouched for the bytes."""
    command = f"crag-perf pair {options} --seconds {seconds} --json"
    result = json.loads(run(command, timeout=600).stdout)
    require(result["path"] == path, f"{command} took the path {result['path']}, not {path}")
    require("--loss" not in options or result["counters"].get("retransmitted_packets"),
            f"{command} lost nothing")
    return result


def perf_on_heap(user: str | None = None) -> Any:
    return perf("--size 64K --memory heap" + (f" --user {user}" if user else ""), heap_path(user))


def simulation() -> Any:
    """Each call has another seed, and each build the same ones."""
    build = builds.current()
    return json.loads(run([built("test/sim/sim-figures", build.folder), next(SEEDS[build])],
                          timeout=300).stdout)


@contextmanager
def brief_lab(options: str = "", link: str = "memif", impair: str = "") -> Iterator[Lab]:
    """A lab is up only meanwhile, since its daemons would take CPU time from the peers."""
    lab = Lab(Shape(link=link, options=options, impair=impair))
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


def require_path(lab: Hosts, command: str, user: str | None, path: str) -> None:
    """Looks at a run of its own, since `crag status` would disturb one that is timed."""
    def taken() -> set[str]:
        return {each for client in lab.a.status()["clients"] for each in paths_taken(client)}

    lab.a.start(f"{command} -D 60", user).wait_for_port(PERFTEST_PORT)
    lab.b.start(f"{command} -D 60 {lab.a.address}", user).wait_until(taken, "registering")
    paths = taken()
    lab.end_programs()
    require(paths == {path}, f"{command} as {user or 'root'} took {sorted(paths)}, not {path}")


def perftest(program: str, size: int, options: str, read: Callable[[str, int], float],
             user: str | None, io_uring: bool, stage: Stage) -> float:
    """Each program shares the CPU of its host's daemon."""
    command = f"{'' if io_uring else 'refusing io_uring '}{program} -d crag0 -F -s {size}"
    server, client = (f"taskset -c {cpu} {command} {options}" for cpu in cpus())
    with stage() as lab:
        figure = calibrated(lambda: read(
            lab.pair(server, f"{client} {lab.a.address}", user=user)[1].stdout, size))
        require_path(lab, command, user, heap_path(user, io_uring))
    return figure


def perftest_gbps(program: str, size: int, user: str | None = None, io_uring: bool = True,
                  stage: Stage = brief_lab) -> float:
    return perftest(program, size, f"-n {WRITES} --noPeak --report_gbits", average_bandwidth, user,
                    io_uring, stage)


def perftest_usec(program: str, size: int, user: str | None = None, io_uring: bool = True,
                  stage: Stage = brief_lab) -> float:
    return perftest(program, size, "-n 10000", typical_latency, user, io_uring, stage)


def verbs_bench(measure: str, number: int, crowd: int = 0) -> float:
    """As an ordinary user, beside that many busy QPs of another, and off the engine's CPU."""
    program = f"taskset -c {cpus()[1]} verbs-bench"
    with brief_lab() as lab:
        others = [lab.a.start(f"{program} crowd {crowd}", OTHER_USER)] if crowd else []
        for other in others:
            other.wait_for_output("under way")
        figure = float(lab.a.run(f"{program} {measure} {number}", USER, timeout=300).stdout)
        for other in others:
            require(other.returncode is None, f"the other user's traffic ended early: {other}")
    return figure


def tap_gbps(impair: str = "") -> float:
    with brief_lab(impair=impair) as lab:
        return tcp_gbps([f"crag-lab exec {host.name}" for host in lab.hosts])


def idle_percent(host: Host) -> float:
    """Of a core, over all threads of a daemon that has nothing to do."""
    threads = list(Path(f"/proc/{host.status()['pid']}/task").glob("*/schedstat"))

    def clocks() -> tuple[int, int]:
        return sum(int(each.read_text().split()[0]) for each in threads), time.monotonic_ns()

    used, began = clocks()
    time.sleep(1)
    used_since, ended = clocks()
    return 100 * (used_since - used) / (ended - began)


def sleeping_percent(stage: Stage = partial(brief_lab, "--idle sleep")) -> float:
    with stage() as lab:
        return idle_percent(lab.a)
