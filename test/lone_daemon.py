# SPDX-License-Identifier: BSD-3-Clause
"""A daemon with a configuration file, outside the lab."""

import json
import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab import Process, run, words
from users import ALICE

CPU = max(os.sched_getaffinity(0))
TWO_DEVICES = f"--vdev net_null0,no-rx=1 --vdev net_null1,no-rx=1 --lcores 0@{CPU},1@{CPU} --"
ONE_DEVICE = "--port net_null0,no-rx=1"


class Daemon:
    """A cragd in a network namespace of its own. protocol.Client takes it for a host."""

    def __init__(self, folder, text, options, program="cragd"):
        self.file, self.socket = folder / "crag.conf", folder / "sock"
        self.file.write_text(text)
        self.process = Process([
            "unshare", "--net", program, "--no-pci", "--no-huge", "-m", 256, *words(options),
            "--config", self.file, "--socket", self.socket, "--idle", "sleep"])

    def command(self, arguments, uid=0, gid=0):
        return ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "env",
                f"CRAG_SOCKET={self.socket}", "crag", *words(arguments)]

    def crag(self, arguments, check=True, uid=0, gid=0):
        return run(self.command(arguments, uid, gid), check=check)

    def reload(self, text, check=True):
        self.file.write_text(text)
        return self.crag("reload", check)

    def inside(self, command):
        return run(f"nsenter --target {self.process.pid} --net {command}").stdout

    def addresses(self, device="crag0"):
        [link] = json.loads(self.inside(f"ip -j address show {device}"))
        return {f"{each['local']}/{each['prefixlen']}" for each in link["addr_info"]
                if each["scope"] == "global"}

    def gids(self, device="crag0"):
        shown = json.loads(self.crag(f"status --json {device}", check=False).stdout)
        return {gid["index"]: gid["address"] for gid in shown["gids"]}

    def admits(self, gid):
        return not self.crag("stats", check=False, uid=ALICE, gid=gid).returncode


@contextmanager
def starting():
    """Yields a function that starts one, and waits until it answers."""
    def start(text="", options=ONE_DEVICE, program="cragd"):
        daemon = Daemon(folder, text, options, program)
        stack.enter_context(daemon.process).wait_until(
            lambda: not daemon.crag("stats", check=False).returncode, "the daemon to answer")
        return daemon

    # Other users cannot enter pytest's folders.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        yield start
