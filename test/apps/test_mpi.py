# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI, over UCX and over libfabric."""

import pytest

from mpi import OVER_LIBFABRIC, OVER_UCX, mpirun

pytestmark = pytest.mark.slow

BOTH_WAYS = pytest.mark.parametrize("over", [OVER_UCX, OVER_LIBFABRIC], ids=["ucx", "libfabric"])
MIB = 1 << 20


def run_job(lab, command):
    """Returns mpirun, and how the last host's counters grew."""
    with mpirun([f"crag-lab exec {host.name}" for host in lab.hosts]) as start:
        with lab.hosts[-1].counting() as grown:
            job = lab.a.run(f"{start} {command}", timeout=180)
    return job, grown


def assert_all_correct(job, ranks):
    for rank in range(ranks):
        assert f"rank {rank} of {ranks}: all correct" in job.stdout


@BOTH_WAYS
def test_netpipe_finds_its_bytes_intact(lab, over):
    job, grown = run_job(lab, f"{over} NPopenmpi -i -n 5 -u {2 * MIB} -o /dev/null")

    assert job.stderr.count("Integrity check passed") >= 36, job
    assert "failed" not in job.stderr
    assert grown["rx_bytes"] >= 5 * MIB


@BOTH_WAYS
def test_two_unprivileged_ranks_share_a_host(lab, over):
    """mpirun has none of Crag's settings: each rank gets them from its own `crag run`."""
    with lab.a.counting() as grown:
        job = lab.a.run("env -u LD_LIBRARY_PATH -u LD_PRELOAD HOME=/tmp mpirun -n 2 "
                        f"--oversubscribe --bind-to none {over} crag run mpi-check", "nobody",
                        timeout=180)

    assert_all_correct(job, 2)
    assert grown["local_packets"] >= 4 * MIB // 4096


@BOTH_WAYS
@pytest.mark.parametrize("ranks", [2, pytest.param(4, marks=pytest.mark.lab(nodes=4, link="veth"))])
def test_every_word_of_every_kind_of_transfer(lab, ranks, over):
    job, grown = run_job(lab, f"{over} mpi-check")

    assert_all_correct(job, ranks)
    assert grown["rx_bytes"] >= 4 * (ranks - 1) * MIB
