# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI's command line for hosts that are network namespaces, for tests and benchmark."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

OVER_UCX = ("--mca pml ucx --mca osc ucx -x UCX_NET_DEVICES=crag0:1 "
            "-x UCX_TLS=rc_verbs,ud_verbs,self")
OVER_LIBFABRIC = ("--mca pml cm --mca mtl ofi --mca osc pt2pt "
                  "--mca mtl_ofi_provider_include 'verbs;ofi_rxm'")


@contextmanager
def mpirun(entries: Sequence[str]) -> Iterator[str]:
    """
    Yields the start of a command that puts a rank on each of 192.0.2.1, .2, ... and is to be run
    on the first. `entries` has, for each host, what runs a program there: it stands in for ssh.
    """
    hosts = [f"192.0.2.{number + 1}" for number in range(len(entries))]
    with tempfile.TemporaryDirectory(prefix="crag-mpi-") as folder:
        agent = Path(folder, "agent")
        # Open MPI tells hosts apart by name, and keeps its files under that name.
        agent.write_text("\n".join([
            "#!/bin/sh", "host=$1", "shift", "case $host in",
            *(f"{host}) exec unshare --uts {entry} sh -c \"hostname host{number}; $*\" ;;"
              for number, (host, entry) in enumerate(zip(hosts, entries))),
            "esac\n"]))
        agent.chmod(0o755)
        yield (f"env TMPDIR={folder} mpirun --allow-run-as-root --bind-to none "
               f"--host {','.join(hosts)} --mca plm_rsh_agent {agent} "
               "--mca plm_rsh_no_tree_spawn 1")
