# SPDX-License-Identifier: BSD-3-Clause
"""Runs Debian's rsocket programs between two hosts, each of which may be Crag's or Soft-RoCE."""

import re
import select
import shlex

from bundles import system_folder
from connections import start_server

MODES = {"blocking": "b", "non-blocking": "n", "asynchronous": "a", "forking": "f"}
SIZE, TRANSFERS = 70000, 20
RSTREAM_PORT = 7471


def preloaded():
    return f"env LD_PRELOAD={system_folder()}/rsocket/librspreload.so"


def with_own_semaphore(command):
    """librspreload's is one for the whole machine, and a killed server would leave it locked."""
    return f"unshare --mount sh -c {shlex.quote(f'mount -t tmpfs tmpfs /dev/shm && {command}')}"


def stream(server, client, address, mode, program="rstream", user=None):
    """Each side verifies what it receives. The forking mode uses sockets, under librspreload."""
    command = f"{program} -T v -T {MODES[mode]} -S {SIZE} -C {TRANSFERS}"
    # A side that polls takes the other's hang-up for an error, even with data left to read. So the
    # server waits for a second round, and the client hangs up when it has verified the first.
    rounds, status = (2, select.POLLHUP) if mode == "asynchronous" else (1, 0)
    if mode == "forking":
        command = f"{preloaded()} RDMAV_FORK_SAFE=1 {command}"
        serving = server.start(with_own_semaphore(f"{command} -I 1"))
        serving.wait_for_port(RSTREAM_PORT)
    else:
        serving = start_server(server, f"{command} -I {rounds} -b {address}", user)
    output = client.start(f"{command} -I 1 -s {address}", user).wait().stdout

    assert serving.wait(check=False).returncode == status, str(serving)
    assert re.search(rf"^custom +\S+ +{TRANSFERS} +1 ", output, re.M), output
