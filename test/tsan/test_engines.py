# SPDX-License-Identifier: BSD-3-Clause
"""Four engines of a daemon that was built with ThreadSanitizer. ./dev sanitize runs these."""

import shutil

import pytest

from lab import BUILD
from verbs_check import check

# Mapped memory would pass from one engine to another through the client, which the sanitizer does
# not see. rings_test.c covers that.
LOAD = "--memory heap --events --qps 6 --max-size 20000 --rounds 1 --ack-timeout 18"


@pytest.fixture(scope="module", autouse=True)
def sanitized_daemon(prefix):
    shutil.copy(BUILD / "tsan/test/tsan/cragd-tsan", prefix / "bin/cragd")


# Not memif, whose own thread uses DPDK's heap under a lock that the sanitizer does not see.
@pytest.mark.lab(link="veth", engines=4)
def test_hand_over_and_shared_queues_have_no_race(lab, labs):
    check(lab.a, lab.b, f"{LOAD} --scenarios mix,ud,srq,atomics")
    check(lab.a, lab.a, f"{LOAD} --scenarios mix")

    for host in lab.hosts:
        assert host.stats()["counters"]["handed_over_packets"] > 100
    for host in lab.hosts:
        host.stop_daemon()
        assert "ThreadSanitizer" not in host.log()
    labs.down()
