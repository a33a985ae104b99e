# SPDX-License-Identifier: BSD-3-Clause
"""Holds the layouts of lib/roce/image to the structures, as the compiler has laid those out."""

import hashlib
import json
import os
import platform
import re

import pytest

from lab import BUILD, ROOT, run

HEADER = ROOT / "lib/roce/image/format.h"
POINTER_SIZE = 8


@pytest.fixture(scope="module")
def layouts():
    sources = "".join(file.read_text() for folder in ("lib", "drivers")
                      for file in (ROOT / folder).rglob("*.c"))
    names = sorted(re.findall(r"\bCRAG_LAYOUT(?:_IN_PARTS)?\(\s*(\w+)", sources))
    assert "crag_qp" in names
    dump = run(["gdb", "-batch", "-nx", "-x", ROOT / "test/e2e/dump_layouts.py",
                BUILD / "app/cragd/cragd"], env={**os.environ, "LAYOUTS": " ".join(names)})
    assert "Traceback" not in dump.stderr, dump.stderr
    return json.loads(dump.stdout.splitlines()[-1])


def holds(field, offset):
    return field["offset"] <= offset < field["offset"] + field["size"]


def carried(layout):
    return [(path, offset, what) for path, offset, what in layout["leaves"]
            if layout["others"] is None or any(holds(field, offset) for field in layout["fields"])]


def test_every_pointer_that_is_carried_is_mended_or_cleared(layouts):
    forgotten = {f"{name}.{path}" for name, layout in layouts.items()
                 for path, offset, what in carried(layout) if what == "pointer"
                 and not any(holds(field, offset) and field["way"] not in ("VALUE", "FILE", "RING")
                             for field in layout["fields"])}

    assert not forgotten, "add each to its CRAG_LAYOUT, and carry what it points to"


def test_links_and_parts_are_what_the_layouts_say(layouts):
    wrong = []
    for name, layout in layouts.items():
        pointers = {offset for _, offset, what in layout["leaves"] if what == "pointer"}
        for field in layout["fields"]:
            span = range(field["offset"], field["offset"] + field["size"])
            found = {offset for offset in pointers if offset in span}
            if part := layouts.get(field["part"]):
                expected = {start + offset for start in span[::part["size"]]
                            for _, offset, what in part["leaves"] if what == "pointer"}
                right = found == expected and len(span) % part["size"] == 0
            else:
                right = "LINK" not in field["way"] or found == set(span[::POINTER_SIZE])
            if not right:
                wrong.append(f"{name}.{field['name']}")

    assert not wrong


def test_a_structure_that_is_carried_in_parts_accounts_for_every_member(layouts):
    for name, layout in layouts.items():
        if layout["others"] not in (None, ["*"]):
            listed = {re.match(r"\w+", field["name"])[0] for field in layout["fields"]}
            assert listed | set(layout["others"]) == set(layout["members"]), (
                f"carry each new member of {name}, or name it among those that begin anew")


def constant(name):
    return int(re.search(rf"#define {name} (\w+?)(ull)?\n", HEADER.read_text())[1], 0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the digest is of x86-64's offsets")
def test_the_format_changes_with_every_structure_that_is_carried(layouts):
    """The successor makes a structure in parts for itself, so only the parts' insides count."""
    def essence(layout):
        if layout["others"] is None:
            return layout["size"], layout["fields"], layout["leaves"]
        return [({**field, "offset": 0}, [(path, offset - field["offset"], what)
                                          for path, offset, what in layout["leaves"]
                                          if holds(field, offset)]) for field in layout["fields"]]

    text = json.dumps([constant("CRAG_IMAGE_REVISION"),
                       {name: essence(layout) for name, layout in layouts.items()}])
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]

    assert f"{constant('CRAG_IMAGE_FORMAT'):016x}" == digest, (
        "a structure that a restart carries has changed. See that its layout names each new "
        f"descriptor, and each member that must begin anew. Then set CRAG_IMAGE_FORMAT to "
        f"0x{digest}ull, and say in CHANGELOG.md that this upgrade needs `crag restart --force`")
