# SPDX-License-Identifier: BSD-3-Clause
"""A Ceph cluster of one monitor and one OSD, with its client on another host, all over RDMA."""

import uuid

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


class Cluster:
    """Runs on host a, and has the pool `objects`."""

    def __init__(self, lab, folder):
        fsid, osd = uuid.uuid4(), uuid.uuid4()
        (folder / "osd").mkdir()
        (folder / "ceph.conf").write_text(
            CONFIGURATION.format(fsid=fsid, address=lab.a.address, folder=folder))
        self.inside = f"env -C {folder} CEPH_CONF={folder}/ceph.conf"
        self.on(lab.a, f"monmaptool --create --addv a [v2:{lab.a.address}:3300] --fsid {fsid} map",
                "ceph-mon --mkfs -i a --monmap map")
        lab.a.start(f"{self.inside} ceph-mon -f -i a")
        self.on(lab.a, f"ceph osd new {osd}", f"ceph-osd --mkfs -i 0 --osd-uuid {osd}")
        lab.a.start(f"{self.inside} ceph-osd -f -i 0")
        self.on(lab.b, "ceph osd pool create objects 1")

    def on(self, host, *commands):
        for command in commands:
            host.run(f"{self.inside} {command}", timeout=PATIENCE)
