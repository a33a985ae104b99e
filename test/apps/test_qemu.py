# SPDX-License-Identifier: BSD-3-Clause
"""QEMU moves a virtual machine's memory from one host to another, by its RDMA migration."""

import random

import pytest

from connections import start_server
from lab import run

pytestmark = pytest.mark.slow

START, SIZE = 16 << 20, 32 << 20
QEMU = "qemu-system-x86_64 -S -nodefaults -display none -m 64"


def tell(monitor, command, seconds=0.2):
    """QEMU drops what it has not read when the connection ends, which is after `seconds`."""
    return run(["sh", "-c", f'echo "$1" | socat -t {seconds} - "UNIX-CONNECT:$0,shut-none"',
                monitor, command], check=False).stdout


@pytest.mark.parametrize("pin_all", ["off", "on"])
def test_the_memory_arrives(lab, tmp_path, pin_all):
    data = random.Random(1).randbytes(SIZE)
    sent, arrived, old, new = (tmp_path / name for name in ("sent", "arrived", "old", "new"))
    sent.write_bytes(data)
    address = f"rdma:{lab.a.address}:4444"
    target = start_server(lab.a, f"{QEMU} -monitor unix:{new},server,nowait -incoming {address}")
    source = lab.b.start(f"{QEMU} -monitor unix:{old},server,nowait "
                         f"-device loader,file={sent},addr={START},force-raw=on")
    source.wait_until(lambda: "paused" in tell(old, "info status"), "starting")

    with lab.a.counting() as grown:
        tell(old, f"migrate_set_capability rdma-pin-all {pin_all}\nmigrate -d {address}")
        source.wait_until(lambda: "status: completed" in tell(old, "info migrate"), "migrating")
    target.wait_until(lambda: "status: completed" in tell(new, "info migrate"), "arriving")
    tell(new, f'pmemsave {START} {SIZE} "{arrived}"\nquit', seconds=60)

    target.wait()
    assert arrived.read_bytes() == data
    assert grown["rx_write_requests"] and grown["rx_bytes"] >= SIZE
