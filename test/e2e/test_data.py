# SPDX-License-Identifier: BSD-3-Clause
"""Every byte of every operation arrives, whatever the memory, the path and the client."""

import os
import signal
from contextlib import ExitStack

import pytest

from lab import HEAP_WAY, Lab, hugepages
from verbs_check import Check, check, ipv6_gid

PRIVATE_MEMORY = ["heap", "stack", "bss", "private-file"]
SHARED_MEMORY = ["memfd", "memfd-closed", "sysv", "shared-anonymous", "shared-file"]
TRANSPORTS = "--scenarios rc,uc,ud,srq,xrc"
ENDLESS_MIX = "--scenarios mix --seconds 100"


def watch_a_mix(lab, options, user=None):
    """Returns what the server's daemon says of it in the middle of a mix that then succeeds."""
    run = Check(lab.a, lab.b, f"{ENDLESS_MIX} {options}", user).wait_until_mixing()
    [client] = [each for each in lab.a.status()["clients"] if each["pid"] == run.server.pid]
    os.kill(run.client.pid, signal.SIGUSR1)
    run.finish()
    return client


@pytest.mark.parametrize("memory", [*PRIVATE_MEMORY, *SHARED_MEMORY, "mix"])
def test_every_kind_of_memory(lab, memory):
    check(lab.a, lab.b, f"--memory {memory} --mtu 4096 --qps 2")


@pytest.mark.alone
def test_daemons_and_regions_on_hugepages(no_lab):
    with ExitStack() as stack:
        try:
            stack.enter_context(hugepages(256))
        except OSError as error:
            pytest.skip(str(error))
        lab = Lab()
        stack.callback(lab.down)

        check(lab.a, lab.b, "--memory hugetlb --mtu 4096 --qps 2")

        assert watch_a_mix(lab, "--memory hugetlb")["regions"]["copied"] == 0
        assert lab.a.status()["hugepages"] and lab.b.status()["hugepages"]


@pytest.mark.parametrize("mtu", [256, 512, 1024, 2048, 4096])
def test_every_transport_at_every_path_mtu(lab, mtu):
    with lab.a.counting() as grown:
        checked = check(lab.a, lab.b, f"{TRANSPORTS} --memory mix --mtu {mtu} --seed {mtu} --qps 3")

    assert grown["rx_packets"] > sum(checked.values())
    assert grown["drop_malformed"] == grown["rx_icrc_encapsulated"] == 0


def test_ipv6(lab):
    check(lab.a, lab.b, f"{TRANSPORTS} --gid {ipv6_gid(lab.a)} --mtu 4096")


def test_completion_events(lab):
    check(lab.a, lab.b, f"{TRANSPORTS} --events --qps 4")


def test_the_most_qps_across_the_psn_wrap(lab):
    check(lab.a, lab.b, "--scenarios mix --qps 64 --rounds 10 --psn 0xffffe0")


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["heap", "memfd"])
def test_messages_of_1_gib(lab, memory):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 3 << 30:
        pytest.skip("two buffers of 1 GiB need more memory than this machine has")

    with lab.a.counting() as grown:
        check(lab.a, lab.b, f"--scenarios huge --mtu 4096 --memory {memory}")

    assert grown["rx_packets"] >= 2 * (1 << 30) // 4096


def test_two_processes_on_one_host(lab):
    with lab.b.counting() as elsewhere:
        check(lab.a, lab.a, f"{TRANSPORTS} --memory mix --qps 3")

    assert elsewhere["rx_packets"] == 0


@pytest.mark.parametrize("memory", ["heap", "mix"])
def test_an_unprivileged_client(lab, memory):
    check(lab.a, lab.b, f"{TRANSPORTS} --memory {memory} --qps 2", user="nobody")


@pytest.mark.parametrize("user", [None, "nobody"])
@pytest.mark.parametrize("memory, regions", [
    ("heap", {HEAP_WAY: 2, "copied": 2}), ("memfd", {"mapped": 2})])
def test_status_shows_the_way_to_a_clients_memory(lab, user, memory, regions):
    client = watch_a_mix(lab, f"--memory {memory}", user)

    assert client["regions"] == {"mapped": 0, "copied": 0, "pinned": 0, "relayed": 0, **regions}


@pytest.mark.lab(engines=2)
@pytest.mark.parametrize("waiting", ["", "--events"], ids=["polling", "events"])
def test_two_engines_feed_one_cq(lab, waiting):
    client = watch_a_mix(lab, f"--qps 4 {waiting}")
    check(lab.a, lab.b, f"--scenarios mix,srq,xrc --qps 4 --memory mix {waiting}")

    assert {qp["engine"] for qp in client["qps"]} == {0, 1}


@pytest.mark.parametrize("memory, sign", [
    pytest.param("heap", "sr_held_packets", marks=pytest.mark.lab(link="veth")),
    pytest.param("memfd", "sr_held_packets", marks=pytest.mark.lab(link="veth")),
    pytest.param("heap", "packet_seq_err",
                 marks=pytest.mark.lab(link="veth", options="--selective-repeat off"))])
def test_one_percent_of_frames_lost(lab, memory, sign):
    with lab.a.counting() as a, lab.b.counting() as b, lab.dropping(1) as dropped:
        check(lab.a, lab.b, f"--scenarios rc,srq --qps 4 --memory {memory} --max-size 200000")
        assert dropped() > 100

    for grown in (a, b):
        for counter in ("out_of_sequence", sign, "retransmitted_packets"):
            assert grown[counter] > 0, counter
        assert grown["req_cqe_error"] == grown["resp_cqe_error"] == 0
