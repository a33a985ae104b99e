# SPDX-License-Identifier: BSD-3-Clause
"""Two emulated guests on a bridge. Each has Soft-RoCE on one virtio NIC, and Crag on another."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from bench import builds
from bench.crag import average_bandwidth, calibrated, typical_latency
from lab import ON_SWITCH, PERFTEST_PORT, SWITCH, run

# The tests' own helper, which has no types.
guest: Any = import_module("interop.guest")
NIC = guest.DPDK_NICS[0]
# Two for each build.
BOOTED: dict[builds.Build, list[Any]] = {}


@contextmanager
def booted() -> Iterator[None]:
    guest.fetch_kernel()
    with ExitStack() as stack:
        run(f"ip netns add {SWITCH}")
        stack.callback(run, f"ip netns delete {SWITCH}", check=False)
        run([*ON_SWITCH, "ip", "link", "add", "br0", "mtu", guest.MTU, "up", "type", "bridge"])
        stack.callback(BOOTED.clear)
        for pair, build in enumerate(builds.ALL):
            BOOTED[build] = []
            for number in (2 * pair, 2 * pair + 1):
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="crag-bench-"))
                with builds.using(build):
                    BOOTED[build].append(guest.Guest(None, Path(folder), (NIC,), number, ()))
                stack.callback(BOOTED[build][-1].stop)
            with ThreadPoolExecutor() as pool:
                for starting in [pool.submit(each.crag_host, NIC, idle="nap")
                                 for each in BOOTED[build]]:
                    starting.result()
        yield


def perftest(command: str, on_crag: bool) -> str:
    pair = BOOTED[builds.current()]
    server, client = (each.crag_host(NIC) if on_crag else each for each in pair)
    command += " -F -u 18 " + ("-d crag0 -x 0" if on_crag else f"-d rxe0 -x {guest.IPV4_GID}")
    # A guest has one CPU, which a daemon that polls would take from Soft-RoCE.
    for job in [each.crag_host(NIC).daemon.signal("CONT" if on_crag and each in pair else "STOP")
                for guests in BOOTED.values() for each in guests]:
        job.wait()
    serving = server.start(command)
    serving.wait_for_port(PERFTEST_PORT)
    calling = client.start(f"{command} {server.address}").wait()
    serving.wait()
    return str(calling.stdout)


def figure(command: str, on_crag: bool, read: Callable[[str], float]) -> float:
    return calibrated(lambda: read(perftest(command, on_crag)))


def write_mbps(on_crag: bool) -> float:
    """perftest's own unit, MiB/s, has more digits at these rates than its Gb/s."""
    return figure("ib_write_bw -s 65536 -n 200 -t 16 --noPeak", on_crag,
                  lambda output: average_bandwidth(output, 65536) * 8 * (1 << 20) / 1e6)


def send_usec(on_crag: bool) -> float:
    return figure("ib_send_lat -s 64 -n 200", on_crag, lambda output: typical_latency(output, 64))
