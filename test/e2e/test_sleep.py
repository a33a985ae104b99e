# SPDX-License-Identifier: BSD-3-Clause
"""`--idle sleep`: an idle daemon gives its core back, and all that brings work wakes it."""

import re
import subprocess
import time

import pytest

from connections import run_program
from lab import wait_for
from usage import cpu_seconds, threads, wakeups
from verbs_check import check

# On veth nothing bounds a sleep, so a lost wake-up is a hang.
ON_VETH = pytest.mark.lab(link="veth", engines=2, idle="sleep")
ON_MEMIF = pytest.mark.lab(engines=1, idle="sleep")

LONGEST_NAP = 0.008
OTHER_WAKEUPS = 20  # a second, of the control and tap threads
MOST_OF_A_CORE = 0.01


def await_sleep(*hosts):
    for host in hosts:
        wait_for(lambda: {engine["idle"] for engine in host.status()["engines"]} == {"sleep"},
                 "the engines to sleep")


def assert_rests(host, wakeup):
    """
    Other load adds neither to a daemon's wake-ups nor to its CPU time. What a wake-up costs does
    depend on the machine, so this thread wakes as often as the daemon may, and that is allowed for.
    """
    await_sleep(host)
    pid, naps = host.status()["pid"], round(1 / LONGEST_NAP) if wakeup == "polling" else 1

    def rests_for_a_second():
        running = threads(pid)
        used, woken, own = cpu_seconds(pid), wakeups(pid), time.thread_time()
        began = time.monotonic()
        for _ in range(naps):
            time.sleep(1 / naps)
        own = time.thread_time() - own
        used, woken = cpu_seconds(pid) - used, wakeups(pid) - woken
        seconds = time.monotonic() - began
        print(f"in {seconds:.2f} s the daemon woke {woken} times and used {used * 1e3:.1f} ms; "
              f"{naps} naps cost {own * 1e3:.1f} ms")
        # A thread that ends takes its counts with it.
        return (threads(pid) == running and woken <= (naps + OTHER_WAKEUPS) * seconds
                and used - own < MOST_OF_A_CORE * seconds)

    # A frame of the kernel's, such as a router solicitation, spoils a second now and then.
    wait_for(rests_for_a_second, "a second of rest", 20)


@pytest.mark.parametrize("wakeup", [pytest.param("polling", marks=ON_MEMIF),
                                    pytest.param("socket", marks=ON_VETH)])
def test_an_idle_daemon_rests_and_then_works(lab, wakeup):
    client = lab.a.start("verbs-many 300 4 connect write wait write", stdin=subprocess.PIPE)
    client.wait_for_output("write: done")

    assert_rests(lab.a, wakeup)
    # An engine for which the port has no queue has none.
    assert {engine["wakeup"] for engine in lab.a.status()["engines"]} - {None} == {wakeup}

    client.popen.stdin.close()
    client.wait()
    await_sleep(lab.a, lab.b)
    check(lab.a, lab.b, "--scenarios atomics,rnr")


@ON_VETH
@pytest.mark.parametrize("qps", [2, 40], ids=["watched", "on-the-doorbell"])
def test_a_post_wakes_its_engine_whenever_it_comes(lab, qps):
    with lab.a.counting() as grown:
        lab.a.run(f"verbs-many {qps} 4 connect trickle")

    assert grown["handed_over_packets"] >= 2 * grown["rx_write_requests"] > 0
    assert grown["local_ack_timeout_err"] == 0


@ON_VETH
def test_the_kernels_frames_and_the_connection_managers_wake_both_ends(lab):
    await_sleep(lab.a, lab.b)
    assert " 20 received" in lab.b.run(f"ping -c 20 -i 0.015 {lab.a.address}").stdout

    await_sleep(lab.a, lab.b)
    run_program("rping", lab.a, lab.b, lab.a.address)


@ON_VETH
def test_a_window_is_bound_while_the_other_engine_sleeps_and_timers_end_a_sleep(lab):
    api = lab.a.run("verbs-api --jobs 1 --color=never --filter @(windows|errors)/*")

    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", api.stderr), str(api)


@ON_VETH
def test_it_sleeps_while_its_interface_is_down(lab):
    lab.a.ip("link set wire0 down")
    assert_rests(lab.a, "socket")
    lab.a.ip("link set wire0 up")

    wait_for(lambda: not lab.b.run(f"ping -c 1 -W 1 {lab.a.address}", check=False).returncode,
             "an answer")


@pytest.mark.parametrize("modes", [
    pytest.param(modes, marks=pytest.mark.lab(idle=idle), id=idle or "default")
    for idle, modes in [("", {"spin", "yield", "nap"}), ("yield", {"yield"}), ("nap", {"nap"})]])
def test_the_other_modes_carry_data_and_never_sleep(lab, modes):
    check(lab.a, lab.b, "--scenarios mix,atomics,rnr --qps 2 --memory mix")

    assert {engine["idle"] for engine in lab.a.status()["engines"]} <= modes
