# SPDX-License-Identifier: BSD-3-Clause
"""MPICH, with the program that checks Open MPI's transfers."""

from pathlib import Path

import pytest

from lab import run

pytestmark = pytest.mark.apps

OVER_CRAG = "-genv UCX_NET_DEVICES crag0:1 -genv UCX_TLS rc_verbs,ud_verbs,self"


def test_every_word_of_every_kind_of_transfer(lab, tmp_path):
    run(["mpicc.mpich", Path(__file__).with_name("mpi_check.c"), "-o", tmp_path / "check"])
    # It stands in for rsh. MPICH tells hosts apart by name.
    agent = tmp_path / "agent"
    agent.write_text('#!/bin/sh\nhost=$1\nshift\n'
                     'exec unshare --uts crag-lab exec "$host" sh -c "hostname $host; $*"\n')
    agent.chmod(0o755)

    with lab.b.counting() as grown:
        job = lab.a.run(f"mpiexec.mpich -launcher rsh -launcher-exec {agent} "
                        f"-iface {lab.a.interface} -hosts a,b {OVER_CRAG} "
                        f"crag run {tmp_path}/check", timeout=180)

    for rank in range(2):
        assert f"rank {rank} of 2: all correct" in job.stdout
    assert grown["rx_bytes"] >= 4 << 20
