# SPDX-License-Identifier: BSD-3-Clause
"""Traffic through net_impair: a link that loses, reorders, repeats, delays and congests."""

import pytest

from verbs_check import check


@pytest.mark.lab(impair="loss=1%,duplicate=1%,reorder=1%,delay=20us,rate=2G,queue=128K,mark=32K")
def test_data_stays_right_under_all_faults(lab):
    with lab.a.counting() as grown:
        assert check(lab.a, lab.b, "--scenarios mix --seconds 2 --qps 4 --max-size 200000")["mix"]
    assert grown["out_of_sequence"] and grown["duplicate_request"] and grown["packet_seq_err"]
