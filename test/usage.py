# SPDX-License-Identifier: BSD-3-Clause
"""What a process has used of the machine, as /proc tells it."""

import re
from pathlib import Path


def threads(pid, name=None):
    return [task for task in Path(f"/proc/{pid}/task").iterdir()
            if name in (None, (task / "comm").read_text().strip())]


def cpu_seconds(pid, thread=None):
    """Time on a CPU, which other load on the machine does not add to."""
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in threads(pid, thread)) / 1e9


def wakeups(pid):
    """How often its threads have blocked."""
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", (task / "status").read_text(),
                             re.M)[1]) for task in threads(pid))


def private_bytes(pid):
    """Resident memory that is shared with nobody."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^RssAnon:\s+(\d+) kB", status, re.M)[1]) * 1024
