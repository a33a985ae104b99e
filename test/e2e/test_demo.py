# SPDX-License-Identifier: BSD-3-Clause
"""The README's first command shows its figures and leaves nothing behind, however it ends."""

import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from lab import BUILD, ROOT, Process
from own_daemons import OwnHost, namespaces

pytestmark = pytest.mark.alone

DEMO = [ROOT / "dev", "demo"]
BUILD_TIMEOUT = 300


def traces(stage=BUILD / "stage"):
    """Everything of the machine's that the demo could leave changed."""
    programs = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str(stage) in (process / "maps").read_text():
                programs.add(process.name)
    files = [file for folder in ("/run/crag", "/run/dpdk", "/dev/hugepages")
             for file in Path(folder).rglob("*")]
    return (programs, {*files, *Path("/tmp").glob("crag-demo.*")},
            Path("/proc/sys/vm/nr_hugepages").read_text())


def assert_both_figures(output):
    assert re.search(r"BW average\[Gb/sec\].*\n *65536\s+20000\s", output)
    assert re.search(r"t_typical\[usec\].*\n *64\s+10000\s", output)


@pytest.mark.parametrize("hosts", [2, pytest.param(1, marks=pytest.mark.slow)])
def test_an_ordinary_user_gets_both_figures(no_lab, prefix, hosts):
    script = shutil.copy(ROOT / "scripts/demo.sh", prefix)
    # In this user namespace, there can be no further ones.
    confined = ["unshare", "--user", "--map-root-user", "sh", "-c",
                'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "-"] * (hosts == 1)
    before = traces(prefix)

    with namespaces("a") as [name]:
        output = OwnHost(name).plainly([*confined, script, prefix / "bin"]).wait().stdout

    assert_both_figures(output)
    assert output.count("crag0 is up") == hosts
    assert traces(prefix) == before


@pytest.mark.parametrize("moment", ["$ crag up", "$ crag run ib_write_bw"],
                         ids=["starting", "measuring"])
def test_ctrl_c_leaves_nothing(no_lab, moment):
    before = traces()

    with namespaces("a") as [name], Process(["ip", "netns", "exec", name, *DEMO]) as demo:
        demo.wait_for_output(moment, BUILD_TIMEOUT)
        demo.signal(signal.SIGINT)
        demo.wait(check=False)

    assert demo.returncode in (130, -signal.SIGINT)
    assert traces() == before
