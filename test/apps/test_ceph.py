# SPDX-License-Identifier: BSD-3-Clause
"""A Ceph cluster of one monitor and one OSD, with its client on another host, all over RDMA."""

import random
import uuid

import pytest

pytestmark = pytest.mark.apps

SIZE = 16 << 20
PATIENCE = 180
CONFIGURATION = """
[global]
ms_type = async+rdma
ms_async_rdma_device_name = crag0
ms_async_rdma_gid_idx = 0
ms_async_rdma_receive_buffers = 1024
ms_async_rdma_receive_queue_len = 256
ms_async_rdma_send_buffers = 256

fsid = {fsid}
mon_host = [v2:{address}:3300]
public_network = {address}/24
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
run_dir = {folder}
log_file = {folder}/$name.log
mon_cluster_log_file = {folder}/cluster.log
mon_data = {folder}/mon
mon_data_avail_crit = 0
osd_data = {folder}/osd
osd_objectstore = memstore
osd_pool_default_size = 1
"""


def test_an_object_reads_back(lab, tmp_path):
    data = random.Random(1).randbytes(SIZE)
    fsid, osd = uuid.uuid4(), uuid.uuid4()
    (tmp_path / "written").write_bytes(data)
    (tmp_path / "osd").mkdir()
    (tmp_path / "ceph.conf").write_text(
        CONFIGURATION.format(fsid=fsid, address=lab.a.address, folder=tmp_path))
    inside = f"env -C {tmp_path} CEPH_CONF={tmp_path}/ceph.conf"

    def on(host, *commands):
        for command in commands:
            host.run(f"{inside} {command}", timeout=PATIENCE)

    on(lab.a, f"monmaptool --create --addv a [v2:{lab.a.address}:3300] --fsid {fsid} map",
       "ceph-mon --mkfs -i a --monmap map")
    lab.a.start(f"{inside} ceph-mon -f -i a")
    on(lab.a, f"ceph osd new {osd}", f"ceph-osd --mkfs -i 0 --osd-uuid {osd}")
    lab.a.start(f"{inside} ceph-osd -f -i 0")
    on(lab.b, "ceph osd pool create objects 1")

    with lab.b.counting() as grown:
        on(lab.b, "rados -p objects put one written", "rados -p objects get one read")

    assert (tmp_path / "read").read_bytes() == data
    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= SIZE
