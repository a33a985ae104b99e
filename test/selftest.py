# SPDX-License-Identifier: BSD-3-Clause
"""Runs crag selftest, and reads its report."""

import re

ROWS = {("fetch-add", 8), ("compare-swap", 8),
        *((operation, size) for operation in ("send", "send-imm", "write", "write-imm", "read")
          for size in (0, 8, 1023, 4096, 65537, 1 << 20))}


def listen(host, options="", user=None, under=""):
    """Returns the listener, and the command that it has printed."""
    listener = host.start(f"{under} crag selftest --listen {options}", user)
    listener.wait_for_output("  crag selftest --key")
    return listener, re.search(r"^  (crag selftest .*)", listener.stdout, re.M)[1]


def rows_of(output):
    return {(name, int(size)) for name, size in re.findall(r"^  ([a-z-]+) +(\d+) ", output, re.M)}
