# SPDX-License-Identifier: BSD-3-Clause
"""For gdb: prints the layouts that $LAYOUTS names, and their structures as compiled, as JSON."""

import json
import os

import gdb


def leaves(kind, path, offset):
    """Of an array of plain values only the whole is given."""
    kind = kind.strip_typedefs().unqualified()
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for member in kind.fields():
            name = f"{path}.{member.name or ''}" if path else member.name or ""
            if member.bitsize:
                yield name, offset + member.bitpos // 8, f"bits {member.bitpos} {member.bitsize}"
            else:
                yield from leaves(member.type, name, offset + member.bitpos // 8)
    elif kind.code == gdb.TYPE_CODE_ARRAY:
        step = kind.target().sizeof
        first = list(leaves(kind.target(), f"{path}[]", offset))
        yield path, offset, f"array {kind.sizeof}"
        yield from first
        for index in range(1, kind.sizeof // step):
            yield from ((name, at + index * step, what) for name, at, what in first
                        if what == "pointer")
    elif kind.code == gdb.TYPE_CODE_PTR:
        yield path, offset, "pointer"
    elif kind.code == gdb.TYPE_CODE_ENUM:
        yield path, offset, " ".join(f"{each.name}={each.enumval}" for each in kind.fields())
    else:
        yield path, offset, f"{'real' if kind.code == gdb.TYPE_CODE_FLT else 'whole'} {kind.sizeof}"


def members(kind):
    for member in kind.fields():
        yield from [member.name] if member.name else members(member.type)


def fields(field):
    while field["name"]:
        yield {"name": field["name"].string(), "offset": int(field["offset"]),
               "size": int(field["size"]), "way": str(field["way"]).removeprefix("CRAG_WAY_"),
               "part": field["part"]["type"].string() if field["part"] else None}
        field += 1


def describe(name):
    [symbol] = gdb.lookup_static_symbols(f"{name}_layout") or [
        gdb.lookup_global_symbol(f"{name}_layout")]
    kind = gdb.lookup_type(f"struct {name}", symbol.symtab.static_block())
    layout = symbol.value()
    return {"size": kind.sizeof, "members": list(members(kind)),
            "leaves": list(leaves(kind, "", 0)), "fields": list(fields(layout["fields"])),
            "others": layout["others"].string().split() if layout["others"] else None}


# In the file, gdb takes the data that shares its addresses with .tbss for zeros.
for command in "set auto-solib-add off", "break main", "run --version":
    gdb.execute(command)
print(json.dumps({name: describe(name) for name in os.environ["LAYOUTS"].split()}))
