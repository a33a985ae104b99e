# SPDX-License-Identifier: BSD-3-Clause
"""The build that is measured: this one, or for a while another that it is compared with."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from bench.model import Figure, Row, Run
from lab import BUILD, ROOT, Process, run

BUILD_TIMEOUT = 1800
# What counts as no worse: a ratio's median moves about this much between runs.
TOLERANCE = 0.05
COSTS = ("s", "µs", "cycles", "B", "%", "% of a core")


@dataclass(frozen=True)
class Build:
    name: str
    folder: Path  # meson's, with the installation in `stage`
    programs: Path | None = None  # to go first on PATH

    @property
    def pins(self) -> bool:
        """A build that does not pin copies private memory by address, and names other paths."""
        return daemon_has(self.folder, b"relayed\0")

    @property
    def repeats_selectively(self) -> bool:
        """A build that only goes back N also lets a QP's window fill every queue."""
        return daemon_has(self.folder, b"selective-repeat\0")


@cache
def daemon_has(folder: Path, text: bytes) -> bool:
    return text in (folder / "stage/bin/cragd").read_bytes()


# This build, and then any other.
ALL = [Build("this build", BUILD)]
_in_use = [ALL[0]]


def current() -> Build:
    return _in_use[-1]


@contextmanager
def using(build: Build) -> Iterator[None]:
    """Crag's programs and libraries are that build's. The tests' programs stay this one's."""
    path = os.environ["PATH"]
    if build.programs:
        os.environ["PATH"] = f"{build.programs}:{path}"
    _in_use.append(build)
    try:
        yield
    finally:
        _in_use.pop()
        os.environ["PATH"] = path


def as_owner(*command: object, check: bool = True) -> Process:
    """So that git trusts the checkout, and nothing in it comes to belong to root."""
    owner = ROOT.stat()
    return run(command, BUILD_TIMEOUT, check, cwd=ROOT, user=owner.st_uid, group=owner.st_gid)


def find_or_build(wanted: str) -> Build:
    for folder in (Path(wanted, "build"), Path(wanted)):
        if (folder / "stage/bin/cragd").exists():
            return Build(Path(wanted).resolve().name, folder.resolve())
    commit = as_owner("git", "rev-parse", "--verify", "--quiet", "--short", "--end-of-options",
                      f"{wanted}^{{commit}}", check=False).stdout.strip()
    if not commit:
        raise FileNotFoundError(f"{wanted} is neither a commit nor a built tree: give --against a "
                                "revision, or a folder in which ./dev build has run")
    tree = BUILD / "against" / commit
    print(f"bench: building {commit} in {tree}", file=sys.stderr)
    as_owner("bash", "-eo", "pipefail", "-c",
             'mkdir -p "$1"; git archive "$2" | tar -xC "$1"; "$1/dev" build', "-", tree, commit)
    return Build(commit, tree / "build")


@contextmanager
def beside_this_one(wanted: str) -> Iterator[Build]:
    """Its programs are a copy that every user can read."""
    found = find_or_build(wanted)
    with tempfile.TemporaryDirectory(prefix="crag-") as prefix:
        shutil.copytree(found.folder / "stage", prefix, symlinks=True, dirs_exist_ok=True)
        run(["chmod", "-R", "a+rX", prefix])
        ALL.append(replace(found, programs=Path(prefix, "bin")))
        try:
            yield ALL[-1]
        finally:
            ALL.pop()


@cache
def run_on(build: Build, own: Run) -> Run:
    """The same object each time, so that rows still share it."""
    def other() -> Any:
        with using(build):
            return own()

    return other


def compared(row: Row, other: Build) -> Row:
    """The row with the other build for its peer, and the target that goes with that."""
    if row.counts_faults:
        return row
    is_cost = row.unit in COSTS
    target = 1 + TOLERANCE if is_cost else 1 - TOLERANCE
    if row.against_copying is not None and not other.pins:
        target = row.against_copying
    if row.against_go_back_n is not None and not other.repeats_selectively:
        target = row.against_go_back_n
    peer = Figure(tuple(run_on(other, each) for each in row.crag.runs), row.crag.of, other.name)
    return replace(row, peer=peer, at_least=None if is_cost else target,
                   at_most=target if is_cost else None, is_comparison=True)
