# SPDX-License-Identifier: BSD-3-Clause
"""crag reload and SIGHUP."""

import errno
import fcntl
import grp
import json
import signal
from contextlib import closing, contextmanager

import pytest

import protocol as p
from lab import Shape, decode, run, wait_for
from lone_daemon import ONE_DEVICE, TWO_DEVICES, starting
from own_daemons import OwnHost, namespaces
from users import ALICE, BOB, refused
from verbs_check import Check, check


@pytest.fixture
def start(no_lab):
    with starting() as start:
        yield start


def test_a_lowered_quota_takes_nothing_away_and_an_option_still_overrides(start):
    daemon = start("allow = all", f"{ONE_DEVICE} --quota cqs=1")
    with closing(p.Client(daemon, ALICE).open()) as alice:
        pds = [alice.make(p.ALLOC_PD) for _ in range(2)]

        done = daemon.reload("allow = all\nquota = pds=2, cqs=5")

        assert done.stdout == f"reloaded {daemon.file}, and changed quota\n" and not done.stderr
        for pd in pds:
            with refused(errno.ENOMEM, '"pds" (2)'):
                alice.make(p.ALLOC_PD)
            alice.destroy(p.PD, pd)
        alice.make(p.ALLOC_PD)
        alice.cq()
        with refused(errno.ENOMEM, '"cqs" (1)'):
            alice.cq()


def test_access_follows_the_file_and_clients_stay(start):
    """The daemon can no longer give its socket to a group, so the later ones are in an ACL."""
    groups = 0, 1, 2
    root, first, second = (grp.getgrgid(gid).gr_name for gid in groups)
    daemon = start(f"allow = {first}")
    with closing(p.Client(daemon, 0)) as client:
        for allow, admitted in (second, [2]), ("all", [0, 1, 2]), (second, [2]), (root, [0]):
            daemon.reload(f"allow = {allow}")
            assert [gid for gid in groups if daemon.admits(gid)] == admitted, allow
        with closing(p.Client(daemon, BOB)) as bob:
            daemon.reload("")
            assert not any(daemon.admits(gid) for gid in groups)
            assert bob.status()["pid"] == client.status()["pid"]


def test_only_an_administrator_may_ask(start):
    daemon = start("allow = all")
    daemon.file.write_text("allow = none")

    denied = daemon.crag("reload", check=False, uid=ALICE)

    assert denied.returncode == 1 and "only root and the daemon's user" in denied.stderr
    assert daemon.admits(1)


def test_addresses_of_several_devices_follow_and_those_of_ip_stay(start):
    daemon = start("address = 192.0.2.1/24, 192.0.2.2/24, 2001:db8::1/64, 203.0.113.1/24",
                   TWO_DEVICES)
    daemon.inside("sysctl -q net.ipv4.conf.all.promote_secondaries=0 "
                  "net.ipv4.conf.crag0.promote_secondaries=0")
    daemon.inside("ip address add 192.0.2.9/24 dev crag0")
    daemon.inside("ip route add 198.51.100.0/24 via 192.0.2.254")
    before = daemon.gids()

    daemon.reload("address = 192.0.2.3/24, 192.0.2.2/25, 2001:db8::1/96\n"
                  "address = 203.0.113.1/24 dev crag1")

    assert daemon.addresses() == {"192.0.2.3/24", "192.0.2.2/25", "192.0.2.9/24", "2001:db8::1/96"}
    assert daemon.addresses("crag1") == {"203.0.113.1/24"}
    assert "198.51.100.0/24" in daemon.inside("ip route")
    after = daemon.gids()
    assert (before[0], after[0]) == ("192.0.2.1", "192.0.2.3")
    assert all(after[index] == address for index, address in before.items()
               if address in ("192.0.2.2", "2001:db8::1"))
    assert daemon.gids("crag1")[0] == "203.0.113.1"


def test_a_bad_file_changes_nothing_on_any_device(start):
    daemon = start("address = 192.0.2.1/24", TWO_DEVICES)
    daemon.inside("sysctl -q net.ipv6.conf.crag1.disable_ipv6=1")
    good = "allow = all\naddress = 192.0.2.2/24\n"

    for line, why in [("mut = 4200", 'there is no key "mut"'),
                      ("address = 192.0.2.3/24 dev crag2", "the address 192.0.2.3 is for crag2"),
                      ("address = 2001:db8::1/64 dev crag1", "cannot give crag1 the address")]:
        failed = daemon.reload(good + line, check=False)

        assert failed.returncode == 1 and f"not reloaded: {daemon.file}:3: {why}" in failed.stderr
        assert daemon.addresses() == {"192.0.2.1/24"} and not daemon.admits(1)

    daemon.file.unlink()
    assert "cannot read" in daemon.crag("reload", check=False).stderr
    assert "changed address, allow\n" in daemon.reload(good + "cores = 1000").stdout
    assert "restart" not in daemon.process.stderr, "an EAL option has replaced cores"


def test_what_needs_a_restart_is_named_until_it_is_undone(start):
    daemon = start()
    text = "cores = 1000\nmtu = 4200\nidle = spin\nread-depth = 32\nquota = qps=1; cqs=1"

    for changed in "quota, read-depth", "no setting":
        done = daemon.reload(text)
        assert f"changed {changed}\n" in done.stdout
        assert ": cores, mtu. Run `crag restart`" in done.stderr
        assert 'crag.conf:5: "cqs=1" is ignored' in done.stderr

    assert json.loads(daemon.crag("status --json", check=False).stdout)["port"]["link_mtu"] == 1500
    assert "max_qp_rd_atom:\t\t\t32\n" in daemon.crag("run ibv_devinfo -v").stdout
    assert not daemon.reload("").stderr
    assert "transmit ring keeps its length" in daemon.reload("qos = on").stderr


def test_sighup_changes_the_log_level(start):
    daemon = start("log-level = error")
    lines = "refused", "crag0 is down", "has connected to crag0"
    assert "crag0 is" not in daemon.process.stderr

    for shown, level in enumerate(["error", "warning", "info", "debug"]):
        daemon.file.write_text(f"log-level = {level}")
        daemon.process.signal(signal.SIGHUP)
        daemon.process.wait_until(lambda: daemon.process.stderr.count("reloaded") > shown, level)
        before = len(daemon.process.stderr)
        with closing(p.Client(daemon)) as client:
            daemon.inside("ip link set crag0 down")
            client.call(p.QUERY_PORT)
            daemon.inside("ip link set crag0 up")
            with refused(errno.EINVAL):
                client.call(p.ALLOC_PD)

        logged = daemon.process.stderr[before:]
        assert tuple(line for line in lines if line in logged) == lines[:shown]


@pytest.mark.parametrize("options, level", [
    ("--log-level debug", "info"), ("--log-level=pmd:debug -- --log-level debug", "debug")])
def test_dpdk_keeps_its_option_log_level(options, level):
    checked = run(f"cragd {options} --check-config --config /dev/null")

    assert f"log-level = {level}\n" in checked.stdout


@contextmanager
def blocked(file):
    """Whoever opens a file waits for the holder of its lease, who is told of it by SIGIO."""
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(file, "r+") as held:
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield
    signal.signal(signal.SIGIO, before)


def test_a_file_that_blocks_holds_up_only_the_reload(start):
    def times_out():
        return "has not finished" in daemon.crag("reload -W 0.5", check=False).stderr

    daemon = start()
    daemon.file.write_text("allow = all")
    with blocked(daemon.file), closing(p.Client(daemon)) as client:
        wait_for(times_out, "a reload to time out")
        with refused(errno.EBUSY, "reloads wait already"):
            for _ in range(17):
                client.call(p.RELOAD)
    daemon.process.wait_for_output("changed allow")
    wait_for(lambda: not daemon.crag("reload", check=False).returncode, "the queue to empty")

    with blocked(daemon.file):
        wait_for(times_out, "a reload to time out")
        daemon.process.signal(signal.SIGTERM)
        daemon.process.wait(20)


def test_the_units_command_reaches_a_daemon_at_another_socket(start):
    daemon = start()
    command = f"reload --pid {daemon.process.pid}"
    assert "changed no setting" in daemon.crag(command).stdout
    daemon.file.write_text("allow = all")

    sent = run(f"env CRAG_SOCKET={daemon.socket}-not crag {command}")

    assert "sent SIGHUP" in sent.stdout
    daemon.process.wait_for_output("changed allow")


def test_a_daemon_of_crag_up_has_no_file():
    with namespaces("a") as [name]:
        host = OwnHost(name)
        host.crag("up lo")
        try:
            failed = host.crag("reload", check=False)
        finally:
            host.crag("down")

    assert failed.returncode == 1 and "has no file to read again" in failed.stderr


@pytest.fixture
def file(tmp_path, labs):
    """For the daemons of a lab, which ends with the test."""
    (tmp_path / "crag.conf").touch()
    yield tmp_path / "crag.conf"
    labs.down()


def reload_all(lab, file, text):
    file.write_text(text)
    for host in lab.hosts:
        host.run("crag reload")


def test_traffic_stays_right_while_its_settings_change(labs, file):
    lab = labs.get(Shape(engines=2, idle="sleep", options=f"--config {file}",
                         impair="loss=1%,delay=20us,rate=500M,queue=128K,mark=16K"))
    mix = Check(lab.a, lab.b, "--scenarios mix --seconds 60 --qps 4 --max-size 200000")
    mix.wait_until_mixing()

    def cnps():
        return lab.a.stats()["counters"]["np_cnp_sent"]

    for text in ["", "max-in-flight = 4K\nearly-resend = off\nmultipath = off\nqos = on"] * 3:
        reload_all(lab, file, f"{text}\ndcqcn = off")
    without = cnps()
    reload_all(lab, file, "dcqcn = off")
    assert cnps() == without
    reload_all(lab, file, "")
    mix.client.wait_until(lambda: cnps() > without, "a CNP")

    mix.client.signal(signal.SIGUSR1)
    assert mix.finish()["mix"]


def test_new_connections_get_the_new_marks(labs, file, tmp_path):
    lab = labs.get(Shape(link="veth", idle="sleep", options=f"--config {file}"))
    reload_all(lab, file, "default-dscp = 10\ndcqcn = off\nqos = on\n"
                          "[service ping]\nports = 7174\ndscp = 20")

    with lab.capture(tmp_path / "verbs"):
        check(lab.a, lab.b, "--scenarios atomics --rounds 1")
    with lab.capture(tmp_path / "cm"):
        lab.a.start("rping -s -C 1 -p 7174")
        wait_for(lambda: not lab.b.run(f"rping -c -C 1 -p 7174 -a {lab.a.address}",
                                       check=False).returncode, "a connection")

    for name, dscp in ("verbs", "10"), ("cm", "20"):
        rows = decode(tmp_path / name, "ip.dsfield.dscp", "ip.dsfield.ecn",
                      where="infiniband.bth.destqp != 1")
        assert {tuple(row) for row in rows} == {(dscp, "0")}
