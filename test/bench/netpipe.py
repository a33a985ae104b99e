# SPDX-License-Identifier: BSD-3-Clause
"""Measures Open MPI over UCX with NetPIPE's ping-pong: on Crag, and on kernel TCP."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.crag import brief_lab
from bench.machine import cpus, kernel_hosts
from lab import Process, run
from mpi import OVER_UCX, mpirun

OVER_TCP = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any " \
    "-x UCX_NET_DEVICES=wire0 -x UCX_TLS=tcp,self"


@contextmanager
def users_mpirun(second_host: str, user: str, folder: Path) -> Iterator[str]:
    """
    As `mpirun`, for a user, who cannot enter the second host. A shell of the user's waits there,
    and gets through a FIFO what ssh would run.
    """
    agent, fifo = folder / "agent", folder / "commands"
    home = f"env HOME={folder} TMPDIR={folder}"
    os.mkfifo(fifo)
    agent.write_text(f'#!/bin/sh\nshift\necho "$*" >{fifo}\n')
    agent.chmod(0o755)
    for each in (folder, fifo):
        shutil.chown(each, user)
    with Process(["unshare", "--uts", "sh", "-c",
                  f"hostname host1; exec {second_host} {home} sh {fifo}"]):
        yield (f"{home} mpirun --bind-to none --host 192.0.2.1,192.0.2.2 "
               f"--mca plm_rsh_agent {agent}")


def one_way_usec(entries: list[str], over: str, size: int, user: str | None = None) -> float:
    """NetPIPE gives the mean of the best of its three trials."""
    pinned = [f"{entry} taskset -c {cpu}" for entry, cpu in zip(entries, cpus())]
    with (tempfile.TemporaryDirectory(prefix="crag-bench-") as folder,
          users_mpirun(pinned[1], user, Path(folder)) if user else mpirun(pinned) as start):
        run(f"{pinned[0]} {start} {over} NPopenmpi -l {size} -u {size} -p 0 "
            f"-n {10_000 if size < 4096 else 500} -o {folder}/results")
        _size, _rate, seconds = Path(folder, "results").read_text().split()
    return float(seconds) * 1e6


def crag_usec(size: int, user: str | None = None) -> float:
    with brief_lab() as lab:
        return one_way_usec([f"crag-lab exec --user {user or 'root'} {host.name}"
                             for host in lab.hosts], OVER_UCX, size, user)


def tcp_usec(size: int) -> float:
    return one_way_usec([f"ip netns exec {host}" for host in kernel_hosts()], OVER_TCP, size)


def crag_gbps(size: int, user: str | None = None) -> float:
    return size * 8 / crag_usec(size, user) / 1e3


def tcp_gbps(size: int) -> float:
    return size * 8 / tcp_usec(size) / 1e3
