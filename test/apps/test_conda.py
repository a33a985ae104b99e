# SPDX-License-Identifier: BSD-3-Clause
"""conda-forge's programs, which come with their own rdma-core and an RPATH that leads to it."""

import re
import shutil

import pytest

from bundles import public_folder
from connections import run_pair
from lab import PERFTEST_PORT, run
from rsockets import SIZE, TRANSFERS, stream

pytestmark = pytest.mark.apps

ROUNDS = 100


@pytest.fixture(scope="module")
def conda():
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    with public_folder() as folder:
        run(["micromamba", "create", "--yes", "--prefix", folder / "env", "--override-channels",
             "--channel", "conda-forge", "rdma-core", "ucx", "libfabric"], timeout=900)
        yield folder / "env"


def test_ibv_devinfo(lab, conda):
    shown = lab.a.run(f"{conda}/bin/ibv_devinfo -v", "nobody").stdout

    assert "crag0" in shown and f"::ffff:{lab.a.address}, RoCE v2" in shown


def test_pingpong(lab, conda):
    with lab.a.counting() as grown:
        server, _ = lab.pair(f"{conda}/bin/ibv_rc_pingpong -g 3 -c -s 65536 -n {ROUNDS}",
                             port=PERFTEST_PORT, user="nobody")

    assert "invalid data" not in server.stdout
    assert grown["rx_send_requests"] == ROUNDS


def test_rping(lab, conda):
    """Debian's client, because a race in the newer one can hang it as it exits."""
    command = f"rping -V -C {ROUNDS} -a {lab.a.address}"

    with lab.b.counting() as grown:
        run_pair(lab.a, lab.b, f"{conda}/bin/{command} -s", f"{command} -c", "nobody")

    assert grown["rx_read_requests"] == ROUNDS


@pytest.mark.parametrize("mode", ["blocking", "non-blocking", "asynchronous"])
def test_rstream(lab, conda, mode):
    with lab.b.counting() as grown:
        stream(lab.a, lab.b, lab.a.address, mode, f"{conda}/bin/rstream", "nobody")

    assert grown["rx_bytes"] >= SIZE * TRANSFERS


def test_ucx_checks_its_data(lab, conda):
    command = ("env UCX_NET_DEVICES=crag0:1 UCX_TLS=rc_verbs UCX_SOCKADDR_TLS_PRIORITY=rdmacm "
               f"stdbuf -oL {conda}/bin/io_demo -q -d 4096:65536")

    with lab.a.counting() as grown:
        server = lab.a.start(command, "nobody")
        server.wait_for_output("started listener")
        client = lab.b.run(f"{command} -o read,write -i {ROUNDS} -c 1 {lab.a.address}", "nobody")

    assert not re.search("ERROR|WARN", client.stdout + server.stdout), f"{server}\n{client}"
    assert grown["rx_bytes"] + grown["tx_bytes"] >= ROUNDS * 4096


@pytest.mark.parametrize("provider, endpoint", [("verbs", "msg"), ("verbs;ofi_rxm", "rdm")])
def test_libfabric_checks_its_data(lab, conda, provider, endpoint):
    """The package has no programs, so Debian's fi_pingpong loads its library."""
    inside = f"env LD_LIBRARY_PATH={conda}/lib crag run"
    assert f"{conda}/lib/libfabric" in lab.a.run(f"{inside} ldd /usr/bin/fi_pingpong").stdout

    with lab.a.counting() as grown:
        lab.pair(f"{inside} fi_pingpong -c -p '{provider}' -e {endpoint} -I 10", port=47592,
                 user="nobody")

    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= 10 << 20
