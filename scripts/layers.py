# SPDX-License-Identifier: BSD-3-Clause
"""
layers.py SOURCE BUILD: fails if a folder uses what the table of layers does not allow it.

The table is the one in doc/architecture.md, so that page cannot be untrue. Both the #include lines
and the symbols of the compiled objects count.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TABLE = "doc/architecture.md"
CHECKED = ("lib", "drivers", "app")
INCLUDE_PATH = ("lib", "drivers")
DPDK = "DPDK"
# It defines functions of libc, and nothing is linked against it.
PRELOADED = Path("lib/client/loader")

# Where the use is, the folder that uses, and the folder that is used.
Use = tuple[str, str, str]


def read_table(root: Path) -> dict[str, set[str]]:
    """For each folder, all that it may use. A row can name only earlier rows, so none is cyclic."""
    allowed: dict[str, set[str]] = {DPDK: {DPDK}}
    rows = re.findall(rf"^\| ((?:{'|'.join(CHECKED)})/[\w/-]+) \|.*\|(.*)\|$",
                      (root / TABLE).read_text(), re.MULTILINE)
    for folder, names in rows:
        uses = {folder}
        for name in names.replace(",", " ").split():
            used = name if name in allowed else f"lib/{name}"
            if used not in allowed:
                sys.exit(f"{TABLE}: {folder} names {name}, which has no earlier row: add one")
            uses |= allowed[used]
        allowed[folder] = uses
    return allowed


def included(root: Path, file: Path) -> Iterator[tuple[str, Path]]:
    """Where each #include of a header of the project or of DPDK is, and that header."""
    for number, line in enumerate((root / file).read_text().splitlines(), 1):
        if not (match := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)):
            continue
        if match[1].startswith("rte_"):
            yield f"{file}:{number}", Path(DPDK, match[1])
        for folder in [str(file.parent)] + list(INCLUDE_PATH):
            if (header := root / folder / match[1]).is_file():
                yield f"{file}:{number}", header.resolve().relative_to(root)
                break


def linked(root: Path, build: Path) -> Iterator[Use]:
    """Each symbol that one folder's object takes from another's."""
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve().relative_to(root)
        if source.parts[0] in INCLUDE_PATH and entry["output"].startswith(f"{source.parent}/"):
            sources[entry["output"]] = source
    listing = subprocess.run(["nm", "-APg", *sources], cwd=build, check=True, text=True,
                             stdout=subprocess.PIPE).stdout
    symbols = [(sources[output[:-1]], name, kind)
               for output, name, kind, *_ in map(str.split, listing.splitlines())]
    homes = {name: str(source.parent) for source, name, kind in symbols
             if kind != "U" and source.parent != PRELOADED}
    for source, name, kind in symbols:
        if kind == "U" and name in homes:
            yield f"{source}: {name}", str(source.parent), homes[name]


def faults(root: Path, build: Path) -> Iterator[str]:
    allowed = read_table(root)
    files = sorted(file.relative_to(root)
                   for top in CHECKED for file in (root / top).rglob("*.[ch]"))
    uses = list(linked(root, build))
    for folder in sorted({str(file.parent) for file in files} - set(allowed)):
        yield f"{folder} has no row in the table of layers: add one to {TABLE}"
    for file in files:
        for place, header in included(root, file):
            uses.append((place, str(file.parent), str(header.parent)))
            if header.name == "private.h" and header.parent != file.parent:
                yield f"{place}: {header} is private: use that folder's other headers"
    for place, user, used in uses:
        if user in allowed and used not in allowed[user]:
            yield f"{place}: {user} may not use {used}: move the code, or see the layers in {TABLE}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(*(Path(name).resolve() for name in sys.argv[1:3]))) or None)
