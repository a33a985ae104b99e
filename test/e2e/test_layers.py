# SPDX-License-Identifier: BSD-3-Clause
"""The build's check of who may use whom, on a copy of the tree that each test spoils."""

import json
import shutil

import pytest

from lab import ROOT, run


@pytest.fixture
def tree(tmp_path):
    for folder in ("app", "doc", "drivers", "lib"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def check(tree, sources=("lib/abi/monitor.c",)):
    """Compiles those sources, and returns the complaints."""
    commands = [{"file": source, "output": f"{source}.o"} for source in sources]
    for source in sources:
        run(["gcc", "-c", "-Ilib", source, "-o", f"{source}.o"], cwd=tree)
    (tree / "compile_commands.json").write_text(json.dumps(commands))
    done = run(["/usr/bin/python3", ROOT / "scripts/layers.py", tree, tree], check=False)
    assert bool(done.returncode) == bool(done.stderr)
    return done.stderr


@pytest.mark.parametrize("folder, header, complaint", [
    ("lib/client/verbs", "<rte_mbuf.h>", "lib/client/verbs may not use DPDK"),
    ("lib/roce/wire", "<rte_ip.h>", "lib/roce/wire may not use DPDK"),
    ("lib/roce/cm", '"daemon/net/net.h"', "lib/roce/cm may not use lib/daemon/net"),
    ("lib/roce/cm", "<daemon/net/net.h>", "lib/roce/cm may not use lib/daemon/net"),
    ("lib/abi", '"../roce/wire/icrc.h"', "lib/abi may not use lib/roce/wire"),
    ("lib/datapath/engine", '"roce/cm/cm.h"', "lib/datapath/engine may not use lib/roce/cm"),
    ("lib/daemon/control", '"client/base/log.h"', "lib/daemon/control may not use lib/client/base"),
    ("lib/daemon/cm", '"daemon/objects/private.h"', "lib/daemon/objects/private.h is private"),
])
def test_a_forbidden_include_is_named(tree, folder, header, complaint):
    (tree / folder / "new.h").write_text(f"#pragma once\n#include {header}\n")

    line, = check(tree).splitlines()

    assert line.startswith(f"{folder}/new.h:2: {complaint}")


def test_a_call_upwards_needs_no_include_to_be_noticed(tree):
    (tree / "lib/abi/low.c").write_text("void high(void); void low(void) { high(); }\n")
    (tree / "lib/roce/memory/high.c").write_text("void low(void); void high(void) { low(); }\n")

    line, = check(tree, ["lib/abi/low.c", "lib/roce/memory/high.c"]).splitlines()

    assert line.startswith("lib/abi/low.c: high: lib/abi may not use lib/roce/memory")


def test_a_new_folder_needs_a_row_and_the_rows_cannot_form_a_circle(tree):
    (tree / "lib/new").mkdir()
    (tree / "lib/new/new.h").touch()
    assert check(tree).startswith("lib/new has no row")

    with open(tree / "doc/architecture.md", "a") as page:
        page.write("| lib/new | a job | newer |\n| lib/newer | another | new |\n")
    assert "lib/new names newer, which has no earlier row" in check(tree)
