# SPDX-License-Identifier: BSD-3-Clause
"""tgtd serves a disk from Crag, to the kernel's iSER initiator on Soft-RoCE in the guest."""

import os
import random
from pathlib import Path

import pytest

from interop.guest import Guest, fetch_kernel
from lab import run

pytestmark = [pytest.mark.slow, pytest.mark.lab(link="veth")]

TARGET = "iqn.2000-01.org.example:disk"
INITIATOR = "iqn.2000-01.org.example:guest"
SIZE = 4 << 20


@pytest.fixture
def tools(tmp_path):
    """Installing these two packages would start their daemons, so they are only unpacked."""
    run("apt-get -o APT::Sandbox::User=root download tgt open-iscsi", cwd=tmp_path)
    for package in tmp_path.glob("*.deb"):
        run(["dpkg-deb", "-x", package, tmp_path / "tools"])
    return tmp_path / "tools"


@pytest.fixture
def guest(lab, labs, tmp_path):
    fetch_kernel()
    labs.guest = Guest(lab, tmp_path)
    return labs.guest


def serve(host, tools, disk):
    env = {**os.environ, "TGT_IPC_SOCKET": str(disk.with_name("tgtd"))}

    def tgtadm(arguments, check=True):
        return host.run(f"{tools}/usr/sbin/tgtadm --lld iser {arguments}", env=env, check=check)

    tgtd = host.start(f"{tools}/usr/sbin/tgtd -f --iser pool_sz_mb=64", env=env)
    tgtd.wait_until(lambda: not tgtadm("-m target -o show", check=False).returncode, "answering")
    tgtadm(f"-m target -o new --tid 1 -T {TARGET}")
    tgtadm(f"-m logicalunit -o new --tid 1 --lun 1 -b {disk}")
    tgtadm("-m target -o bind --tid 1 --initiator-address ALL")
    tgtadm(f"-m target -o bind --tid 1 --initiator-name {INITIATOR}")


def test_the_kernel_reads_back_what_it_wrote(lab, tools, guest, tmp_path):
    data = random.Random(1).randbytes(SIZE)
    (tmp_path / "written").write_bytes(data)
    (tmp_path / "disk").write_bytes(bytes(SIZE))
    serve(lab.a, tools, tmp_path / "disk")

    with lab.a.counting() as grown:
        job = guest.start([Path(__file__).resolve().with_name("iser-initiator"), tmp_path,
                           lab.a.address, TARGET, INITIATOR]).wait(timeout=400)

    assert "iser: [" in job.stdout
    assert (tmp_path / "disk").read_bytes() == data
    assert (tmp_path / "read").read_bytes() == data
    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= SIZE
