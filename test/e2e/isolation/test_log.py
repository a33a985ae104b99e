# SPDX-License-Identifier: BSD-3-Clause
"""The daemon never waits for the reader of its log, and says how many lines that reader lost."""

import os
import re
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

import protocol as p
from lab import run, wait_for

pytestmark = pytest.mark.usefixtures("no_lab")

ENDS = {"pipe": os.pipe, "tty": os.openpty,
        "socket": lambda: [end.detach() for end in socket.socketpair()]}


@contextmanager
def daemon(folder, kind, options):
    """Its stderr is full from the start. Also yields a function that reads the log so far."""
    reader, writer = ENDS[kind]()
    log = bytearray()

    def read():
        while p.is_readable(reader):
            log.extend(os.read(reader, 1 << 16))
        return log.decode()

    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 512)
    os.set_blocking(writer, True)
    process = subprocess.Popen(
        f"unshare --net cragd --no-pci --no-huge {options} -- --config /dev/null --idle sleep "
        f"--socket {folder}/sock".split(), stderr=writer)
    try:
        yield process, read
    finally:
        process.kill()
        process.wait()
        os.close(reader)
        os.close(writer)


def await_answer(folder):
    wait_for(lambda: not run(f"env CRAG_SOCKET={folder}/sock crag stats", check=False).returncode,
             "the daemon to answer", p.PATIENCE)


@pytest.mark.parametrize("kind", ENDS)
def test_the_daemon_starts_serves_and_ends_while_its_log_is_full(tmp_path, kind):
    with daemon(tmp_path, kind, "--vdev net_null0,no-rx=1 --log-level *:debug") as (process, _):
        await_answer(tmp_path)

        process.terminate()

        assert process.wait(p.PATIENCE) == 0


def test_lost_lines_are_counted_and_the_latest_are_kept(tmp_path):
    with daemon(tmp_path, "pipe", "--vdev net_null0,no-rx=1 --log-level *:debug") as (_, read):
        await_answer(tmp_path)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(f"{tmp_path}/sock")
            for message in [p.message(p.ALLOC_PD)] * 30 + [p.message(9999)]:
                client.send(message)
                client.recv(2048)

        wait_for(lambda: "no operation 9999" in read(), "the last line", p.PATIENCE)

        assert re.search(r"cragd: [1-9]\d* lines were lost", read())


def test_the_reasons_of_a_failed_start_arrive(tmp_path):
    with daemon(tmp_path, "pipe", "--vdev no_such_driver") as (process, read):
        wait_for(lambda: read() and process.poll(), "the daemon to end")

        assert "no_such_driver" in read() and "DPDK did not start" in read()
