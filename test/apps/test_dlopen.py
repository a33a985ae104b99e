# SPDX-License-Identifier: BSD-3-Clause
"""A client that loads the verbs library itself."""

import pytest

from lab import run

pytestmark = pytest.mark.slow

PORT = 5000


def test_a_client_finds_its_verbs_with_dlopen_and_dlvsym(lab, prefix):
    assert "libibverbs" not in run(["ldd", prefix / "bin/dlopen-client"]).stdout

    with lab.a.counting() as grown:
        both = lab.pair(f"socat TCP-LISTEN:{PORT},reuseaddr EXEC:dlopen-client,nofork",
                        f"socat TCP:{lab.a.address}:{PORT} EXEC:dlopen-client,nofork",
                        port=PORT, user="nobody")

    for side in both:
        assert "all correct on crag0" in side.stderr
    assert grown["rx_write_requests"] == 1
