# SPDX-License-Identifier: BSD-3-Clause
"""What a process has used of the machine, as /proc tells it."""

from pathlib import Path

from users import field


def threads(pid, name=None):
    return [task for task in Path(f"/proc/{pid}/task").iterdir()
            if name in (None, (task / "comm").read_text().strip())]


def cpu_seconds(pid, thread=None):
    """Time on a CPU, which other load on the machine does not add to."""
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in threads(pid, thread)) / 1e9


def wakeups(pid):
    """How often its threads have blocked."""
    return sum(int(field(task / "status", "voluntary_ctxt_switches")) for task in threads(pid))


def private_bytes(pid):
    """Resident memory that is shared with nobody."""
    return int(field(Path(f"/proc/{pid}/status"), "RssAnon")) * 1024
