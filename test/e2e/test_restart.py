# SPDX-License-Identifier: BSD-3-Clause
"""crag restart: under load, with a successor that fails, and as its callers see it."""

import errno
import json
import os
import re
import select
import signal
import struct
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

import protocol as p
from connections import echo_server
from lab import ON_SWITCH, ROOT, Process, run, wait_for
from lone_daemon import starting
from own_daemons import OwnHosts, join, namespaces
from restarts import restart
from usage import private_bytes, threads
from users import ALICE, descriptor_count, python
from users import refused as refused_for
from verbs_check import Check

LINKS = ["veth", "shared", "udp"]
ENDLESS_MIX = "--scenarios mix --seconds 900 --qps 4 --memory mix --ack-timeout 14"
SOCKET_PORT = "--port udp:lo"
HOLD_CONNECTION = """
import signal, sys
from pyverbs.addr import AHAttr, GID, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPInitAttr
context = Context(name="crag0")
pd, cq, attr = PD(context), CQ(context, 2), QPAttr()
qp = QP(pd, QPInitAttr(qp_type=2, scq=cq, rcq=cq))
peer = bytes(10) + b"\\xff\\xff" + bytes(map(int, sys.argv[1].split(".")))
attr.ah_attr = AHAttr(is_global=1, gr=GlobalRoute(dgid=GID(peer.hex(":", 2)), hop_limit=1))
attr.dest_qp_num, attr.timeout, attr.retry_cnt = 99, int(sys.argv[2]), 7
qp.to_rts(attr)
print("connected")
signal.pause()
"""


def on(link, **more):
    return pytest.param(link, marks=pytest.mark.lab(link=link, **more))


@contextmanager
def mixing(hosts, options=""):
    traffic = Check(hosts.a, hosts.b, f"{ENDLESS_MIX} {options}").wait_until_mixing()
    yield
    os.kill(traffic.client.pid, signal.SIGUSR1)
    assert traffic.finish()["mix"]


@contextmanager
def connecting(lab):
    """Makes and ends connections, each of which carries a checked message."""
    def call():
        while not done.is_set() and not (calls and calls[-1].returncode):
            calls.append(lab.b.run(f"cm-peer -n 3 connect {lab.a.address} 7000", check=False))

    done, calls, server = threading.Event(), [], echo_server(lab.a, lab.a.address)
    caller = threading.Thread(target=call)
    caller.start()
    try:
        yield
    finally:
        done.set()
        caller.join()
    assert calls[-1].returncode == 0, f"{calls[-1]}\n{server}"
    server.kill()


def holdings(host):
    """What an idle daemon has. The asking connection's three descriptors may or may not be gone."""
    status = host.status()
    folder = Path(f"/proc/{status['pid']}")
    wait_for(lambda: not threads(status["pid"], "crag-helper"), "the helpers to end")
    return {"objects": status["objects"], "descriptors": descriptor_count(folder),
            "shared memory": (folder / "maps").read_text().count("memfd:crag"),
            "processes": len(run(["ip", "netns", "pids", host.namespace]).stdout.split())}


def restart_under_load(lab, count):
    for host in lab.hosts:
        restart(host)
    before = holdings(lab.a), holdings(lab.b)
    memory = private_bytes(lab.a.status()["pid"])

    with lab.dropping(1) as dropped, mixing(lab), connecting(lab):
        for number in range(count):
            restart(lab.hosts[number % 2])
        assert dropped()

    for host, had in zip(lab.hosts, before):
        try:
            wait_for(lambda: holdings(host) == had, "the daemon to hold what it did", 30)
        except TimeoutError:
            assert holdings(host) == had
    restart(lab.a)
    assert private_bytes(lab.a.status()["pid"]) < memory + (4 << 20)


@pytest.mark.slow
@pytest.mark.parametrize("link", map(on, LINKS))
def test_restarts_under_load_lose_nothing_and_leak_nothing(lab, link):
    restart_under_load(lab, 4)


@pytest.mark.soak
@pytest.mark.parametrize("link", map(on, LINKS))
def test_100_restarts_of_each_host(lab, link):
    restart_under_load(lab, 200)


@pytest.fixture
def cragd(prefix, tmp_path):
    """A path at which a test can install another program."""
    (tmp_path / "cragd").symlink_to(prefix / "bin/cragd")
    return tmp_path / "cragd"


def install(path, script):
    path.unlink()
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@contextmanager
def own_daemon_of(host, cragd, port):
    """In place of the lab's, which runs from a path that other tests use."""
    host.stop_daemon()
    with Process(["ip", "netns", "exec", host.namespace, cragd, "--no-pci", "--no-telemetry", "--",
                  "--config", "/dev/null", "--port", port, "--idle", "sleep"]) as daemon:
        daemon.wait_for_output("crag0 is active")
        yield daemon
        daemon.signal(signal.SIGTERM)
        daemon.wait()
    host.start_daemon()


def disturb(path, real, call, fault):
    """Installs a cragd whose calls on its channel to the old daemon meet with strace's fault."""
    install(path, f'exec strace -DD -qq -o /dev/null -e trace={call} -e inject={call}:{fault} '
                  f'-P "$(readlink /proc/$$/fd/$CRAG_PREDECESSOR)" {real} "$@"')


@pytest.mark.lab(link="shared")
@pytest.mark.parametrize("port, every_step", [
    pytest.param("wire0", False, marks=pytest.mark.slow),
    *(pytest.param(port, True, marks=pytest.mark.soak) for port in ("wire0", "udp:wire0"))])
def test_killing_the_successor_leaves_the_old_daemon_serving(lab, cragd, port, every_step):
    """It is killed before each message that it would send, or receive."""
    def is_killed(call, number):
        disturb(cragd, real, call, f"signal=KILL:when={number}")
        done = lab.a.run("crag restart", check=False)
        if done.returncode:
            assert "ended by signal 9" in done.stderr, str(done)
            assert lab.a.status()["pid"] == daemon.pid
        return done.returncode

    real = cragd.resolve()
    with own_daemon_of(lab.a, cragd, port) as daemon:
        folder = Path(f"/proc/{daemon.pid}")
        idle = descriptor_count(folder)
        with mixing(lab):
            # The third would say that it has taken over. By then it has had the port.
            assert all(is_killed("sendmsg", n) for n in ((1, 2, 3) if every_step else (3,)))
        wait_for(lambda: descriptor_count(folder) <= idle, "it to close what the attempts took")
        if every_step:
            with mixing(lab):
                assert next(n for n in range(1, 200) if not is_killed("recvmsg", n)) > 8


@contextmanager
def deaf_to_absences(lab):
    """Drops the MADs of Crag's own class, so that neither host knows the other for Crag."""
    def nft(text):
        run([*ON_SWITCH, "nft", text])

    nft("""add table bridge deaf
           add chain bridge deaf cross { type filter hook forward priority 0; }
           add rule bridge deaf cross udp dport 4791 @th,104,24 1 @th,224,32 0x014c0103 drop""")
    try:
        with lab.single_frames():
            yield
    finally:
        nft("delete table bridge deaf")


def idle_connection(lab, timeout):
    """Each host's program holds an RC QP that leads to the other host."""
    for host, peer in (lab.a, lab.b), (lab.b, lab.a):
        python(host, HOLD_CONNECTION, peer.address, timeout).wait_for_output("connected")


@pytest.mark.lab(link="udp")
def test_an_impatient_peer_must_be_crag_or_else_it_takes_force(lab):
    idle_connection(lab, 8)
    restart(lab.a)

    with deaf_to_absences(lab):
        refused = lab.a.run("crag restart", check=False)
        assert refused.returncode == 1 and "--force" in refused.stderr
        assert f"at {lab.b.address}, may give up after 7 ms" in refused.stderr
        restart(lab.a, "--force")

    assert lab.a.status()["objects"]["qp"] == 1


@pytest.mark.slow
@pytest.mark.lab(link="udp")
def test_a_successor_that_hangs_in_the_pause_is_killed_before_a_peer_gives_up(lab, cragd):
    real = cragd.resolve()
    with own_daemon_of(lab.a, cragd, "udp:wire0") as daemon, deaf_to_absences(lab):
        disturb(cragd, real, "sendmsg", "error=EINTR:when=3+")
        with mixing(lab, "--ack-timeout 16"):
            done = lab.a.run("crag restart", check=False)

        assert done.returncode == 1 and "took too long" in done.stderr, str(done)
        assert lab.a.status()["pid"] == daemon.pid


def test_a_port_that_cannot_pass_takes_a_plain_restart(lab):
    first, program = lab.b.status()["pid"], python(lab.b, HOLD_CONNECTION, lab.a.address, 14)
    program.wait_for_output("connected")
    if lab.shape.link != "memif":
        pytest.skip("CRAG_LINK has replaced memif")

    refused = lab.b.run("crag restart", check=False)
    assert refused.returncode == 1 and "net_memif0 (net_memif) cannot pass" in refused.stderr
    assert lab.b.status()["pid"] == first

    for _ in range(2):
        done = lab.b.run("crag restart --force")
        status = lab.b.status()
        assert f"ended every connection: process {status['pid']} " in done.stdout
        assert "cannot pass" in done.stderr and status["objects"]["qp"] == 0
    lab.b.stop_daemon()
    lab.b.start_daemon()


@pytest.fixture
def start(no_lab):
    with starting() as start:
        yield start


def pid_of(daemon):
    return json.loads(daemon.crag("status --json", check=False).stdout)["pid"]


def test_it_applies_what_a_reload_cannot_and_a_bad_file_changes_nothing(start):
    daemon = start("mtu = 1500\nallow = all", SOCKET_PORT)
    with closing(p.Client(daemon, ALICE).open()) as alice:
        pd = alice.make(p.ALLOC_PD)
        daemon.file.write_text("mtu = 1200\nallow = all\nquota = pds=1")
        daemon.crag("restart")
        assert alice.status()["port"]["link_mtu"] == 1200
        with refused_for(errno.ENOMEM, '"pds" (1)'):
            alice.make(p.ALLOC_PD)

        serving = pid_of(daemon)
        daemon.file.write_text("mtu = 1200\nalow = all")
        for command in "restart", "restart --force":
            done = daemon.crag(command, check=False)
            assert done.returncode == 1 and f"{daemon.file}:2:" in done.stderr, str(done)
            assert "goes on serving" in done.stderr and "--force" not in done.stderr
        daemon.file.unlink()
        assert "is no file" in daemon.crag("restart", check=False).stderr
        assert "only root" in daemon.crag("restart", check=False, uid=ALICE).stderr
        assert pid_of(daemon) == serving
        alice.destroy(p.PD, pd)


def test_other_ports_take_a_plain_restart(start):
    daemon = start("port = udp:lo", "")
    daemon.file.write_text("port = net_null0,no-rx=1")

    assert "other ports" in daemon.crag("restart", check=False).stderr
    assert "ended every connection" in daemon.crag("restart --force").stdout
    assert "net_null0" in daemon.crag("status", check=False).stdout


@pytest.mark.parametrize("script, words", [
    ("exit 3", "exited with status 3"),
    ("kill -SEGV $$", "ended by signal 11"),
    ("OTHER", "another form")])
def test_a_program_that_cannot_take_over_is_named(start, cragd, script, words):
    daemon = start(options=SOCKET_PORT, program=cragd)
    if script == "OTHER":
        digest = re.search(r"FORMAT (0x\w+)ull", (ROOT / "lib/roce/image/format.h").read_text())[1]
        binary, old = cragd.read_bytes(), struct.pack("Q", int(digest, 16))
        assert old in binary
        install(cragd, "")
        cragd.write_bytes(binary.replace(old, old[::-1]))
    else:
        install(cragd, script)

    done = daemon.crag("restart", check=False)

    assert done.returncode == 1 and words in done.stderr, str(done)
    assert pid_of(daemon) == daemon.process.pid
    if script == "OTHER":
        assert "another form" in daemon.crag("restart --force").stderr
        assert "kept every connection" in daemon.crag("restart").stdout


@pytest.mark.parametrize("victim, number, status", [
    ("first", signal.SIGTERM, 0), ("first", signal.SIGKILL, -9), ("last", signal.SIGKILL, -9)])
def test_the_first_process_stands_for_the_daemon(start, victim, number, status):
    daemon = start(options=SOCKET_PORT)
    for _ in range(2):
        daemon.crag("restart")
    last = pid_of(daemon)
    with closing(open(os.pidfd_open(last))) as ended:
        os.kill(daemon.process.pid, signal.SIGHUP)
        daemon.process.wait_for_output("reloaded")

        os.kill(last if victim == "last" else daemon.process.pid, number)

        assert daemon.process.wait(check=False).returncode == status
        assert select.select([ended], [], [], 60)[0]


@contextmanager
def restarting(daemon, cragd):
    """The successor does not start before the block ends."""
    real, gate = cragd.resolve(), cragd.with_name("gate")
    os.mkfifo(gate)
    install(cragd, f'read _ < {gate}; exec {real} "$@"')
    with Process(daemon.command("restart")) as asker:
        with open(gate, "w"):
            cragd.unlink()
            cragd.symlink_to(real)
            yield
        asker.wait()


@pytest.mark.parametrize("earlier_restarts", [0, 1])
def test_a_sighup_during_a_restart_reaches_the_successor(start, cragd, earlier_restarts):
    daemon = start(options=SOCKET_PORT, program=cragd)
    for _ in range(earlier_restarts):
        daemon.crag("restart")

    with restarting(daemon, cragd):
        os.kill(daemon.process.pid, signal.SIGHUP)

    daemon.process.wait_for_output("reloaded")


def test_a_reload_during_a_restart_is_answered_by_the_successor(start, cragd):
    def awaits_answer():
        with suppress(FileNotFoundError):
            return any(int(fd.name) > 2 and fd.is_fifo()
                       for fd in Path(f"/proc/{asker.pid}/fd").iterdir())

    daemon = start(options=SOCKET_PORT, program=cragd)
    with ExitStack() as stack:
        with restarting(daemon, cragd):
            asker = stack.enter_context(Process(daemon.command("reload")))
            asker.wait_until(awaits_answer, "asking")

        assert "reloaded" in asker.wait().stdout


def test_a_daemon_of_crag_up(no_lab):
    with namespaces("a", "b") as names:
        join(names, 1500)
        hosts = OwnHosts(names)
        try:
            for host in hosts.hosts:
                host.crag("up")
            with mixing(hosts):
                for _ in range(2):
                    assert "kept every connection" in hosts.a.crag("restart").stdout
        finally:
            hosts.down()
        wait_for(lambda: not run(["ip", "netns", "pids", names[0]]).stdout, "all to end")
