# SPDX-License-Identifier: BSD-3-Clause
"""With mapped memory, a spinning engine and its clients leave the kernel out of the data path."""

import re
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from lab import HEAP_WAY, Process

pytestmark = pytest.mark.lab(engines=1, idle="spin")

FEW, MANY = 500, 20_000
# Setting a connection up does not take the same number of calls each time.
NOISE = 30
# Reading the clock is a system call on machines whose clock source has no vDSO.
STRACE = "strace -e trace=!clock_gettime,gettimeofday"


def calls_in(log):
    return re.findall(r"^(?:\d+ +)?(\w+)\(", Path(log).read_text(), re.M)


@contextmanager
def tracing_the_engine(host, log):
    """The first engine is the daemon's main thread."""
    with Process(f"{STRACE} -o '{log}' -p {host.status()['pid']}") as strace:
        strace.wait_for_output("attached")
        yield
        strace.signal(signal.SIGINT)
        strace.wait(check=False)


def system_calls(lab, folder, messages, mapped=True):
    """What the writer and both engines call during a whole run of ib_write_bw."""
    with ExitStack() as stack:
        def command():
            file = stack.enter_context(tempfile.NamedTemporaryFile(dir="/dev/shm"))
            file.truncate(1 << 20)
            memory = f"--mmap={file.name}" if mapped else ""
            return f"ib_write_bw -d crag0 -F -s 1024 -t 500 --noPeak -n {messages} {memory}"

        grown = stack.enter_context(lab.a.counting())
        stack.enter_context(tracing_the_engine(lab.a, folder / "receiving engine"))
        stack.enter_context(tracing_the_engine(lab.b, folder / "sending engine"))
        lab.pair(command(), f"{STRACE} -f -o {folder}/writer {command()} {lab.a.address}")

    assert grown["rx_write_requests"] == messages
    return {log.name: calls_in(log) for log in folder.iterdir()}


@pytest.mark.slow
def test_system_calls_do_not_grow_with_the_messages_of_mapped_memory(lab, tmp_path):
    few, many = (system_calls(lab, tmp_path, count) for count in (FEW, MANY))

    for who in "writer", "sending engine", "receiving engine":
        print(f"the {who} made {len(few[who])} calls, and then {len(many[who])}")
        assert 0 < len(many[who]) < len(few[who]) + NOISE, who


def test_on_the_heap_the_engines_copy_through_the_kernel_and_the_writer_does_not(lab, tmp_path):
    if HEAP_WAY != "pinned":
        pytest.skip("this kernel pins no memory for an engine, so the library relays it")

    few, many = (system_calls(lab, tmp_path, count, mapped=False) for count in (FEW, MANY))

    assert len(many["writer"]) < len(few["writer"]) + NOISE
    for who in "sending engine", "receiving engine":
        assert many[who].count("io_uring_enter") > few[who].count("io_uring_enter") + NOISE
