# SPDX-License-Identifier: BSD-3-Clause
"""What the benchmark borrows from the machine, and gives back; and what it learns of it."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from lab import BUILD, Process, run
from own_daemons import join, namespaces

# Undone when the benchmark ends.
BORROWED = ExitStack()


def cpus() -> list[int]:
    """The two that the lab's hosts take, one for each side."""
    return sorted(os.sched_getaffinity(0))[:2]


@contextmanager
def cores_held() -> Iterator[None]:
    """
    A hypervisor may move a virtual CPU whenever it halts, and a ratio would then compare near
    cores with far ones. So fill the gaps between runs with loops of the lowest priority. It
    suits only programs that never yield.
    """
    with ExitStack() as stack:
        for cpu in cpus():
            loop = stack.enter_context(Process(["chrt", "--idle", 0, "taskset", "-c", cpu, "sh",
                                                "-c", f"while kill -0 {os.getpid()}; do :; done"]))
            # Where sessions share the CPU equally, a priority counts only within its own.
            if (autogroup := Path(f"/proc/{loop.pid}/autogroup")).exists():
                autogroup.write_text("19")
        yield


@cache
def kernel_hosts() -> list[str]:
    """Two namespaces on a veth pair, `wire0`, with the lab's addresses and MTU, offloads on."""
    names = BORROWED.enter_context(namespaces("kernel-a", "kernel-b"))
    join(names, 4200)
    return names


def built(program: str, folder: Path = BUILD) -> str:
    if not (folder / program).exists():
        raise FileNotFoundError(f"{folder / program} is missing: run ./dev build")
    return str(folder / program)


def line_round_trip_ns() -> float:
    """How far apart the two CPUs are just now."""
    return float(run([built("test/bench/line-bench")]).stdout)


def copy_and_crc_rates() -> tuple[float, float]:
    """Of the kernel that the engines choose, in Gb/s: into a packet, and out of one."""
    report = json.loads(run(["taskset", "-c", cpus()[0], built("test/bench/icrc-bench")]).stdout)
    kernel = report["kernels"][report["chosen"]]
    return float(kernel["fill_4096_gbps"]), float(kernel["drain_4096_gbps"])


def copy_and_crc_gbps() -> float:
    return min(copy_and_crc_rates())
