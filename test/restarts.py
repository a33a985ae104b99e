# SPDX-License-Identifier: BSD-3-Clause
"""Runs `crag restart`, for the tests and the benchmark."""

import re

from lab import Host


def restart(host: Host, options: str = "") -> float:
    """Fails unless every connection is kept. Returns the pause that the daemon reports, in ms."""
    process = host.run(f"crag restart {options}", timeout=150)
    found = re.match(r"restarted with a pause of ([\d.]+) ms, and kept every", process.stdout)
    if not found:
        raise ChildProcessError(str(process))
    return float(found[1])
