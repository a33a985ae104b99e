# SPDX-License-Identifier: BSD-3-Clause
"""The README's first command shows its figures and leaves nothing behind, however it ends."""

import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from lab import BUILD, ROOT, STATE, Process, leftovers, run

pytestmark = pytest.mark.alone

DEMO = [ROOT / "dev", "demo"]
BUILD_TIMEOUT = 300


def traces():
    """Everything of the machine's that the demo could leave changed."""
    programs = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{BUILD}/stage" in (process / "maps").read_text():
                programs.add(process.name)
    files = [file for folder in ("/run/crag", "/run/dpdk", "/dev/hugepages")
             for file in Path(folder).rglob("*")]
    return programs, set(files), leftovers(), Path("/proc/sys/vm/nr_hugepages").read_text()


def test_demo_prints_both_figures(no_lab):
    before = traces()

    output = run(DEMO, BUILD_TIMEOUT).stdout

    assert re.search(r"BW average\[Gb/sec\].*\n *65536\s+20000\s", output)
    assert re.search(r"t_typical\[usec\].*\n *64\s+10000\s", output)
    assert traces() == before


@pytest.mark.parametrize("moment", [
    lambda demo: (STATE / "a/pid").exists(),
    lambda demo: "$ ib_write_bw" in demo.stdout,
], ids=["starting", "measuring"])
def test_ctrl_c_leaves_nothing(no_lab, moment):
    before = traces()

    with Process(DEMO) as demo:
        demo.wait_until(lambda: moment(demo), "the moment to interrupt", BUILD_TIMEOUT)
        demo.signal(signal.SIGINT)
        demo.wait(check=False)

    assert demo.returncode in (130, -signal.SIGINT)
    assert traces() == before


def test_demo_leaves_another_lab_alone(lab):
    daemon = lab.a.status()["pid"]

    refused = run(DEMO, BUILD_TIMEOUT, check=False)

    assert refused.returncode == 1
    assert "is already up" in refused.stderr
    assert lab.a.status()["pid"] == daemon
