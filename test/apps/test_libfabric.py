# SPDX-License-Identifier: BSD-3-Clause
"""libfabric's verbs provider, with each kind of endpoint."""

import pytest

pytestmark = pytest.mark.slow

CONTROL_PORT = 47592
ROUNDS = 10


@pytest.mark.parametrize("provider, endpoint, largest", [
    ("verbs", "msg", 1 << 20),
    ("verbs;ofi_rxm", "rdm", 1 << 20),
    ("verbs", "dgram", 1024),
])
def test_pingpong_checks_its_data(lab, provider, endpoint, largest):
    with lab.a.counting() as grown:
        _, client = lab.pair(f"fi_pingpong -c -p '{provider}' -e {endpoint} -I {ROUNDS}",
                             port=CONTROL_PORT, user="nobody")

    assert f"={ROUNDS} " in client.stdout
    assert min(grown["rx_bytes"], grown["tx_bytes"]) >= ROUNDS * largest
