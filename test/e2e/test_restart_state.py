# SPDX-License-Identifier: BSD-3-Clause
"""What `crag restart` carries over. `verbs-restart --list` names the cases of the programs."""

import fcntl
import json
import mmap
import os
import re
import signal
import socket
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import protocol as p
import test_pyverbs
from lab import STATE, Process, decode, locked, run, wait_for
from memory_cases import FOR_ANY_USER, NO_IO_URING, run_suite
from raw_packets import PORT, Frame, Receiver, send
from restarts import restart
from users import ALICE
from verbs_check import Check, check
from watching import hold_qps, qps

CPUS = sorted(os.sched_getaffinity(0))
VETH = pytest.mark.lab(link="veth", options=f"--quota {ALICE}:qps=3")
GROUP = "::ffff:239.1.2.3"
F_SEAL_FUTURE_WRITE = 0x10
suite = test_pyverbs.suite


@contextmanager
def cases_waiting(host, folder, under=""):
    """Every case of verbs-restart has built its state before the block, and checks it after."""
    count = sum(map(int, re.findall(r": (\d+) tests?$", run("verbs-restart --list").stdout, re.M)))
    file = folder / f"meeting{len(host.processes)}"
    file.touch()
    with locked(file):
        cases = host.start(f"{under} env RESTART_FILE={file} CM_ADDRESS={host.address} "
                           f"verbs-restart --jobs {count} --color=never")
        cases.wait_until(lambda: file.stat().st_size == count or "[FAIL]" in cases.stderr,
                         "every case to be ready", 30)
        yield
    assert f"Tested: {count} | Passing: {count} " in cases.wait().stderr, str(cases)


def wait_until_empty(host):
    def is_empty():
        status = host.status()
        return not any(status["objects"].values()) and not any(
            name in user["quotas"] for user in status["users"]
            for name in ("pinned-memory", "mappings", "mapped-memory", "cm-ports"))

    wait_for(is_empty, "all that the clients had to be given back")


def telemetry_devices(host):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as asking:
        asking.connect(str(STATE / host.name / "dpdk/rte/dpdk_telemetry.v2"))
        pid = json.loads(asking.recv(4096))["pid"]
        asking.send(b"/crag/list")
        return pid, json.loads(asking.recv(4096))["/crag/list"]


def files_of(folder):
    """The daemon may remove one at any time."""
    texts = {}
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            texts[file] = file.read_text()
    return texts


def fail_to_restart(host):
    """The successor gets the state, and then cannot map a region whose file has been sealed."""
    with closing(p.Client(host, ALICE).open()) as alice:
        alice.fds.append(file := os.memfd_create("region", os.MFD_ALLOW_SEALING))
        os.ftruncate(file, p.PAGE)
        alice.register(mmap.mmap(file, p.PAGE), file)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, F_SEAL_FUTURE_WRITE)
        refusal = host.run("crag restart", check=False)

    assert refusal.returncode and f"a region of process {os.getpid()} " in refusal.stderr


@VETH
def test_programs_find_all_as_they_left_it(lab, tmp_path):
    with cases_waiting(lab.a, tmp_path):
        objects = lab.a.status()["objects"]
        fail_to_restart(lab.a)
        # The second daemon must pass on what it has inherited.
        restart(lab.a)
        restart(lab.a)
        assert lab.a.status()["objects"] == objects

    wait_until_empty(lab.a)


@VETH
def test_what_the_wire_and_the_operator_see_stays(lab, tmp_path):
    host, file, tree = lab.a, tmp_path / "frames.pcapng", Path(f"{lab.a.socket}.sysfs")
    host.ip("address add 203.0.113.7/24 dev crag0")
    gid = [each["address"] for each in lab.b.status()["gids"]].index(lab.b.address)
    member = host.start(f"verbs-group join {gid} {GROUP}")
    member.wait_until(lambda: "239.1.2.3" in run(f"ip -n {host.namespace} maddress").stdout,
                      "joining")
    receiver = Receiver(host, f"trap:0:tcp:{PORT}")
    holder, qpns = hold_qps(host, 3, user="nobody")
    capture = host.start(f"crag capture -w {file}")
    capture.wait_for_output("capturing on crag0")
    lab.b.run(f"crag ping -c 1 {host.address}")
    counters, before, files = host.stats()["counters"], host.status(), files_of(tree)

    for _ in range(2):
        restart(host)
        assert telemetry_devices(host) == (host.status()["pid"], ["crag0"])

    after = host.status()
    assert after["pid"] != before["pid"] and after["gids"] == before["gids"]
    assert "203.0.113.7" in [each["address"] for each in after["gids"]]
    assert files and files_of(tree) == files
    assert any(counters.values())
    assert all(count >= counters[name] for name, count in host.stats()["counters"].items())

    send(lab.b, Frame().request("plain"))
    assert [arrival.frame for arrival in receiver.take(1)] == [bytes(Frame())]
    lab.b.run(f"verbs-group send {gid} {GROUP}")
    member.wait_for_output("the datagram is right")
    capture.signal(signal.SIGINT)
    capture.wait()
    assert [["239.1.2.3"]] == decode(file, "ip.dst", where="infiniband and ip.dst == 239.1.2.3")

    assert sorted(qp["qpn"] for qp in qps(host, f"--pid {holder.pid}")) == sorted(qpns)
    with pytest.raises(ChildProcessError, match="Cannot allocate memory"):
        hold_qps(host, 1, user="nobody")
    lab.end_programs()
    wait_until_empty(host)
    hold_qps(host, 3, user="nobody")
    host.ip("address del 203.0.113.7/24 dev crag0")
    wait_for(lambda: files_of(tree) != files, "sysfs to lose the address's GID")


@pytest.mark.lab(link="shared")
@pytest.mark.slow
@pytest.mark.skipif(len(CPUS) < 2, reason="it takes two CPUs")
def test_other_settings_and_another_number_of_engines_under_traffic(lab, labs, tmp_path):
    host, file = lab.a, tmp_path / "crag.conf"

    def settle_on(engines, more):
        file.write_text(f"port = wire0\nallow = all\nhugepages = off\n{more}\n"
                        f"cores = {', '.join(map(str, CPUS[:engines]))}\n")

    def restart_with(engines, more):
        settle_on(engines, more)
        restart(host)
        assert len(host.status()["engines"]) == engines

    settle_on(1, "idle = sleep")
    host.stop_daemon()
    daemon = Process(["ip", "netns", "exec", host.namespace, "cragd", "--no-pci", "--no-telemetry",
                      "--", "--config", file])
    host.processes.append(daemon)
    daemon.wait_for_output("crag0 is active")
    mix = "--scenarios mix --seconds 100 --qps 4 --memory mix --max-size 65536 --events"

    checks = [Check(host, lab.b, mix).wait_until_mixing()]
    with cases_waiting(host, tmp_path):
        restart_with(2, "idle = sleep")
    checks.append(Check(host, host, mix, port=18601).wait_until_mixing())
    with cases_waiting(host, tmp_path, NO_IO_URING):
        restart_with(1, "idle = nap")
        restart_with(2, f"idle = sleep\nquota = {ALICE}:qps=1")
    for each in checks:
        each.client.signal(signal.SIGUSR1)

    assert all(each.finish()["mix"] for each in checks)
    with pytest.raises(ChildProcessError, match="Cannot allocate memory"):
        hold_qps(host, 2, user="nobody")
    wait_until_empty(host)
    daemon.signal(signal.SIGTERM)
    daemon.wait()
    labs.down()


@contextmanager
def restarting(host):
    """Restarts the host's daemon again and again, for as long as the block runs."""
    enough, outcomes = threading.Event(), []

    def loop():
        while not enough.is_set():
            outcomes.append(host.run("crag restart", timeout=150, check=False))

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        enough.set()
        thread.join()
    # A daemon that is freeing much, or whose peers have a short timeout, rightly refuses.
    assert not [str(each) for each in outcomes if each.returncode
                and not re.search("is still freeing|may give up after", each.stderr)]
    assert any(not each.returncode for each in outcomes)


def run_criterion(host, command):
    cases = host.run(f"env CM_ADDRESS={host.address} {command} --jobs 1 --color=never",
                     timeout=400, check=False)
    report = "\n".join(line for line in cases.stderr.splitlines() if not line.startswith("crag:"))

    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", report), report


def run_memory_suites(lab):
    for suite in *FOR_ANY_USER, "userfaultfd":
        run_suite(lab.a, suite)


def check_every_kind_of_memory(lab):
    with lab.dropping(1):
        check(lab.a, lab.b, "--scenarios mix --seconds 15 --qps 4 --memory mix --events")


# The kernel stays in a group until the old daemon has exited too, a moment after the restart.
LEFT_OUT = "exhaustion/*|multicast/the_host_stays_in_a_group*"
WORKLOADS = {
    "api": lambda lab: run_criterion(lab.a, f"verbs-api --filter '!({LEFT_OUT})'"),
    "extensions": lambda lab: run_criterion(lab.a, "verbs-extensions --filter '!(alloc)/*'"),
    "cm": lambda lab: run_criterion(lab.a, "cm-api"),
    "memory": run_memory_suites,
    "check": check_every_kind_of_memory,
}


@pytest.mark.lab(link="veth", engines=2)
@pytest.mark.soak
@pytest.mark.alone
@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_suites_pass_while_the_daemon_keeps_restarting(lab, workload):
    """The suites wait a limited time for each message, and the restarts use up much of it."""
    with restarting(lab.a):
        WORKLOADS[workload](lab)

    wait_until_empty(lab.a)


@pytest.mark.lab(link="veth", engines=2)
@pytest.mark.soak
def test_rdma_cores_suite_passes_while_the_daemon_keeps_restarting(lab, suite):
    with restarting(lab.a):
        test_pyverbs.test_exactly_the_listed_tests_pass(lab, suite, "root")
