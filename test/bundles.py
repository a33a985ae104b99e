# SPDX-License-Identifier: BSD-3-Clause
"""Builds programs that bring their own rdma-core, as those from conda and from wheels do."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from lab import ROOT, run

DEVICES = ROOT / "test/e2e/loader/devices.c"
SONAMES = {b"libibverbs.so.1": b"libmyverbs.so.1", b"librdmacm.so.1": b"libmyrdma.so.1"}
RPATH = "-Wl,--disable-new-dtags,-rpath,$ORIGIN"
RUNPATH = "-Wl,--enable-new-dtags,-rpath,$ORIGIN"


def system_folder():
    return Path(run("pkg-config --variable=libdir libibverbs").stdout.strip())


@contextmanager
def public_folder():
    with tempfile.TemporaryDirectory(prefix="crag-bundle-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def copy(source, target, renamed=False):
    """The new names are as long as the old, so the rest of the file stays where it is."""
    data = source.read_bytes()
    for old, new in SONAMES.items() if renamed else ():
        data = data.replace(old, new)
    target.write_bytes(data)
    target.chmod(0o755)
    return target


def bundle(folder, renamed=False):
    """Returns the paths of the two libraries."""
    return [copy(system_folder() / old.decode(), folder / (new if renamed else old).decode(),
                 renamed) for old, new in SONAMES.items()]


def build(target, source, *options):
    """`source` is a file, or the text of one."""
    if isinstance(source, str):
        target.with_suffix(".c").write_text(source)
        source = target.with_suffix(".c")
    run(["cc", source, "-o", target, *options])
    target.chmod(0o755)
    return target
