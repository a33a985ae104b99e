# SPDX-License-Identifier: BSD-3-Clause
"""Breaks the lab's bridge for the length of a block."""

from contextlib import contextmanager

from lab import ON_SWITCH, run


@contextmanager
def on_switch(*changes):
    """Each change is a command and the one that undoes it."""
    try:
        for change, _ in changes:
            run([*ON_SWITCH, "sh", "-c", change])
        yield
    finally:
        for _, undoing in reversed(changes):
            run([*ON_SWITCH, "sh", "-c", undoing], check=False)


def filtering(match, action="drop"):
    return on_switch((f"nft 'add table bridge wall; add chain bridge wall cross {{ type filter "
                      f"hook forward priority 0; }}; add rule bridge wall cross {match} {action}'",
                      "nft delete table bridge wall"))
