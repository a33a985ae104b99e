# SPDX-License-Identifier: BSD-3-Clause
"""What the benchmark borrows from the machine, and gives back."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from lab import run, wait_for


def cpus() -> list[int]:
    """The two that the lab's hosts take, one for each side."""
    return sorted(os.sched_getaffinity(0))[:2]


@contextmanager
def kernel_hosts() -> Iterator[list[str]]:
    """Two namespaces on a veth pair, `wire0`, with the lab's addresses and MTU, offloads on."""
    names = [f"crag-bench-{os.getpid()}-{side}" for side in "ab"]
    with ExitStack() as stack:
        for name in names:
            stack.callback(run, f"ip netns delete {name}", check=False)
            run(f"ip netns add {name}")
        run(f"ip -n {names[0]} link add wire0 type veth peer name wire0 netns {names[1]}")
        for number, name in enumerate(names, 1):
            run(f"ip -n {name} address add 192.0.2.{number}/24 dev wire0")
            run(f"ip -n {name} link set wire0 mtu 4200 up")
            run(f"ip -n {name} link set lo up")
        # The kernel notes a carrier up to a second late, and until then UCX ignores the device.
        wait_for(lambda: all("state UP" in run(f"ip -n {name} link show wire0").stdout
                             for name in names), "the veth pair to come up")
        yield names
