# SPDX-License-Identifier: BSD-3-Clause
"""A kernel's RDMA device, here Soft-RoCE in the guest, stays usable under `crag run`."""

import json
import re

import pytest

from guest import HERE, QUICKLY, fetch_kernel
from lab import run

LIMIT = 600


@pytest.mark.slow
def test_rxe0_stays_listed_and_usable_beside_crag0(no_lab, tmp_path):
    def left(name):
        return (tmp_path / name).read_text()

    fetch_kernel()
    run([HERE / "softroce-guest", *QUICKLY, "--share", tmp_path, "--timeout", LIMIT,
         HERE / "beside-rxe", tmp_path], timeout=LIMIT + 10)

    assert re.findall(r"(\w+)\s+[0-9a-f]{16}$", left("devices"), re.M) == ["crag0", "rxe0"]
    assert left("devices-activated") == left("devices")
    assert left("sysfs").split() == sorted(left("ibstat-activated").split()) == ["crag0", "rxe0"]
    assert "PORT_ACTIVE" in left("rxe0-crag")
    assert left("rxe0-crag") == left("rxe0-stock")
    for device, through_crag in (("rxe0", 0), ("crag0", 40)):
        assert "20 iters in" in left(f"server-{device}")
        assert "20 iters in" in left(f"client-{device}")
        assert json.loads(left(f"stats-{device}"))["counters"]["rx_send_requests"] == through_crag
    for address, through_crag in (("192.0.2.2", 0), ("198.51.100.1", 5)):
        assert "ping data: rdma-ping-4:" in left(f"rping-{address}")
        assert json.loads(left(f"stats-{address}"))["counters"]["rx_read_requests"] == through_crag
    assert "Tested: 4 | Passing: 4 " in left("cm-api.log")
