# SPDX-License-Identifier: BSD-3-Clause
"""<infiniband/cragdv.h>: its rules, and its examples and man pages as they are installed."""

import re

import pytest

from lab import hugepages, run
from test_api import run_cases

OUTPUTS = {
    "alloc": "the halves are equal\n",
    "fast_reg": "received 'one ' and 'block'\nafterwards: remote access error\n",
    "masked_atomics": "lock: 00000001ffff0007 -> 80000001ffff0007\n"
                      "count: 80000001ffff0007 -> 8000000200000008\n"
                      "lock again: 8000000200000008 -> 8000000200000008\n",
    "query_datagram": "a datagram from 192.0.2.1\n",
    "query_device": "masked atomics: yes\nfast registration: yes\npieces of a key: 32\n",
}


def build_example(prefix, name):
    program = prefix / "bin" / f"example-{name}"
    run(["cc", "-Wall", "-Werror", prefix / f"share/doc/crag/examples/{name}.c", "-o", program,
         "-I", prefix / "include", "-L", prefix / "lib/crag", "-libverbs", "-lrdmacm"])
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("name", OUTPUTS)
def test_example(lab, prefix, name):
    assert lab.a.run([build_example(prefix, name)], "nobody").stdout == OUTPUTS[name]


def test_the_cm_switches_masked_atomics_on(lab, prefix):
    program = build_example(prefix, "remote_counter")
    server = lab.a.start([program, "serve", lab.a.address, "7471"], "nobody")
    server.wait_for_output("listening")

    client = lab.b.run([program, "add", lab.a.address, "7471"], "nobody")

    assert client.stdout == "the counters were 01ff\n"
    assert server.wait().stdout.endswith("the counters are 0200\n")


def test_every_call_has_a_man_page_and_an_example(prefix):
    calls = re.findall(r"\b(cragdv_\w+)\(", (prefix / "include/infiniband/cragdv.h").read_text())
    examples = prefix / "share/doc/crag/examples"
    sources = "".join(file.read_text() for file in examples.iterdir())

    assert {file.stem for file in examples.glob("*.c")} == {*OUTPUTS, "remote_counter"}
    assert calls
    for call in calls:
        assert f"{call}(" in (prefix / f"share/man/man3/{call}.3").read_text()
        assert f"{call}(" in sources


@pytest.mark.parametrize("user, memory", [("root", "memfd"), ("nobody", "heap")])
def test_rules(lab, user, memory):
    with hugepages(2):
        run_cases(lab.a, "*", user, f"VERBS_MEMORY={memory}", program="verbs-extensions")


@pytest.mark.lab(engines=2)
def test_rules_across_two_engines(lab):
    run_cases(lab.a, "@(masked|fast_reg)/*", program="verbs-extensions")
