# SPDX-License-Identifier: BSD-3-Clause
"""Ceph over RDMA."""

import random

import pytest

from ceph_cluster import Cluster

pytestmark = pytest.mark.apps

SIZE = 16 << 20


def test_an_object_reads_back(lab, tmp_path):
    data = random.Random(1).randbytes(SIZE)
    (tmp_path / "written").write_bytes(data)
    cluster = Cluster(lab, tmp_path)

    with lab.b.counting() as grown:
        cluster.on(lab.b, "rados -p objects put one written", "rados -p objects get one read")

    assert (tmp_path / "read").read_bytes() == data
    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= SIZE
