# SPDX-License-Identifier: BSD-3-Clause
"""Measures Open MPI over UCX with NetPIPE's ping-pong: on Crag, and on kernel TCP."""

import tempfile

from bench.crag import brief_lab
from bench.machine import cpus, kernel_hosts
from lab import run
from mpi import OVER_UCX, mpirun

OVER_TCP = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any " \
    "-x UCX_NET_DEVICES=wire0 -x UCX_TLS=tcp,self"


def one_way_usec(entries: list[str], over: str, size: int) -> float:
    """NetPIPE gives the mean of the best of its three trials."""
    pinned = [f"{entry} taskset -c {cpu}" for entry, cpu in zip(entries, cpus())]
    with mpirun(pinned) as start, tempfile.NamedTemporaryFile("r") as results:
        run(f"{pinned[0]} {start} {over} NPopenmpi -l {size} -u {size} -p 0 "
            f"-n {10_000 if size < 4096 else 500} -o {results.name}")
        _size, _rate, seconds = results.read().split()
    return float(seconds) * 1e6


def crag_usec(size: int) -> float:
    with brief_lab() as lab:
        return one_way_usec([f"crag-lab exec {host.name}" for host in lab.hosts], OVER_UCX, size)


def tcp_usec(size: int) -> float:
    return one_way_usec([f"ip netns exec {host}" for host in kernel_hosts()], OVER_TCP, size)


def crag_gbps(size: int) -> float:
    return size * 8 / crag_usec(size) / 1e3


def tcp_gbps(size: int) -> float:
    return size * 8 / tcp_usec(size) / 1e3
