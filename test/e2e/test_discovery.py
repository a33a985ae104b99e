# SPDX-License-Identifier: BSD-3-Clause
"""What middleware looks for under /dev/infiniband and /sys/class/infiniband, without privilege."""

from pathlib import Path

import pytest

from lab import run

NODE = Path("/dev/infiniband/crag")
GID_ATTRS = "/sys/class/infiniband/crag0/ports/1/gid_attrs"


@pytest.mark.parametrize("script", ["crag run", 'eval "$(crag env)";'], ids=["run", "env"])
def test_sysfs_tells_a_gids_version_and_interface(lab, script):
    files = f"{GID_ATTRS}/types/0 {GID_ATTRS}/ndevs/0"
    cat = lab.a.run(["env", "-u", "LD_PRELOAD", "sh", "-c", f"{script} cat {files}"], "nobody")

    assert cat.stdout == "RoCE v2\ncrag0\n"


@pytest.mark.parametrize("file", ["types/100", "types/4294967296", "types/", "ndevs/0x", "other"])
def test_sysfs_has_no_other_files(lab, file):
    assert "No such file" in lab.a.run(f"cat {GID_ATTRS}/{file}", check=False).stderr


def test_other_files_open_as_ever_and_other_preloads_stay(prefix, tmp_path):
    shell = run(["env", "LD_PRELOAD=libm.so.6", "crag", "run", "sh", "-c",
                 f"umask 027; printenv LD_PRELOAD >{tmp_path}/made"])

    assert shell.stderr == ""
    assert (tmp_path / "made").read_text() == f"{prefix}/lib/crag/libcrag-sysfs.so:libm.so.6\n"
    assert (tmp_path / "made").stat().st_mode & 0o777 == 0o640


@pytest.mark.alone
@pytest.mark.lab(link="veth")
@pytest.mark.parametrize("signal", ["TERM", "KILL"])
def test_the_node_lasts_until_the_last_daemon_ends(lab, labs, signal):
    lab.a.stop_daemon()
    assert NODE.is_char_device()

    lab.b.stop_daemon(signal)
    assert NODE.exists() == (signal == "KILL")

    labs.down()
    assert not NODE.exists()


@pytest.mark.lab(link="veth", ports=2)
def test_sysfs_answers_for_every_device(lab):
    assert lab.a.run(f"cat {GID_ATTRS.replace('crag0', 'crag1')}/ndevs/0").stdout == "crag1\n"
