# SPDX-License-Identifier: BSD-3-Clause
"""Runs verbs-memory, and programs that register their heap, on a lab host or in the guest."""

import re

from lab import ROOT
from mpi import OVER_UCX

FOR_ANY_USER = ["replaced", "replaced_silently", "processes", "read_only", "reuse", "words", "ways"]
# These start as root, and their clients are other users.
STALLS = ["userfaultfd", "fuse"]
AS_NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"
NO_IO_URING = "refusing io_uring env VERBS_UNPINNED=1"
NEITHER = "refusing io_uring,userfaultfd"
FUSE_SERVER = ROOT / "test/e2e/isolation/stalling_files.py"
UCX_PORT, UCX_ROUNDS = 13337, 20


def run_suite(host, suite, user=None, under="", cases="*"):
    """Returns what it printed. `under` is the start of a command that runs it."""
    job = host.run(f"{under} env VERBS_FUSE='{FUSE_SERVER}' verbs-memory --jobs 1 --color=never "
                   f"--filter '{suite}/{cases}'", user, 400)
    output = job.stdout + getattr(job, "stderr", "")

    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", output), str(job)
    return output


def run_ucx(server, client, test, under):
    command = (f"env UCX_NET_DEVICES=crag0:1 UCX_TLS=rc_verbs,ud_verbs ucx_perftest -t {test} "
               f"-s 65536 -n {UCX_ROUNDS} -w 2 -p {UCX_PORT}")
    serving = server.start(f"{under} {command}")
    serving.wait_for_port(UCX_PORT)
    calling = client.run(f"{under} {command} {server.address}", timeout=240)
    serving.wait()

    assert re.search(rf"^Final: +{UCX_ROUNDS} ", calling.stdout, re.M), str(calling)


def run_mpi(host, under):
    """Two ranks on one host, which check every word."""
    with host.counting() as grown:
        job = host.run(f"{under} env HOME=/tmp mpirun -n 2 --oversubscribe --bind-to none "
                       f"--mca mpi_yield_when_idle 1 {OVER_UCX} mpi-check", timeout=400)

    assert job.stdout.count("of 2: all correct") == 2, str(job)
    assert grown["local_packets"] >= 1024
