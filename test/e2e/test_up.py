# SPDX-License-Identifier: BSD-3-Clause
"""crag up and crag down, for an ordinary user on hosts that have no daemon of root's."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from connections import run_program
from lab import ROCE_PORT, run, wait_for
from own_daemons import OwnHost, OwnHosts, join, namespaces
from verbs_check import check

TRANSPORTS = "--scenarios rc,uc,ud,srq,xrc --rounds 2"
NOBODY = 65534
ONE_DAEMON = ["crag-starter", "cragd"]


@pytest.fixture
def hosts(no_lab):
    with namespaces("a", "b") as names:
        made = OwnHosts(names)
        yield made
        made.down()


@pytest.fixture
def host(hosts):
    """It has only its loopback."""
    return hosts.a


@pytest.fixture
def pair(hosts):
    join([host.namespace for host in hosts.hosts], 1500)
    for host in hosts.hosts:
        assert f"crag0 is up on wire0 with the address {host.address}." in host.crag("up").stdout
    return hosts


def files_of(host):
    inode = os.stat(f"/run/netns/{host.namespace}").st_ino
    return list(Path(f"/tmp/crag-{NOBODY}").glob(f"net-{inode}.*"))


def processes_of(host):
    return run(["ip", "netns", "pids", host.namespace]).stdout.split()


def programs_of(host):
    return sorted(Path(f"/proc/{pid}/comm").read_text().strip() for pid in processes_of(host))


def add_interfaces(host, *addresses):
    for number, address in enumerate(addresses):
        host.ip(f"link add name Eth{number} up type veth peer name far{number}",
                f"link set far{number} up", f"address add {address} dev Eth{number}")


def test_two_users_hosts_exchange_checked_data(pair):
    run_program("rping", pair.a, pair.b, pair.a.address)
    check(pair.a, pair.b, TRANSPORTS)

    status = pair.a.status()
    assert os.stat(f"/proc/{status['pid']}/task").st_uid == NOBODY
    assert not status["hugepages"]
    assert (status["port"]["driver"], status["port"]["roce_mtu"]) == ("udp", 1024)
    assert "crag0" not in pair.a.run("ip link").stdout
    wait_for(lambda: pair.a.status()["engines"][0]["idle"] == "sleep", "the engine to sleep")


def test_regions_beyond_the_limit_on_locked_memory_work(hosts):
    join([host.namespace for host in hosts.hosts], 4200)
    for host in hosts.hosts:
        host.plainly("prlimit --memlock=65536 crag up").wait()

    check(hosts.a, hosts.b, "--scenarios sizes --memory heap --mtu 4096")


def test_an_absent_host_is_an_error_without_the_right_to_ask_for_neighbours(pair):
    failed = pair.a.run("cm-peer connect 192.0.2.99 7000", check=False, timeout=20)

    assert "ADDR_ERROR" in failed.stdout


def test_a_host_with_only_loopback_talks_to_itself(host):
    assert "crag0 is up on lo with the address 127.0.0.1." in host.crag("up").stdout
    host.address = "127.0.0.1"

    for address in "127.0.0.1", "::1":
        run_program("rping", host, host, address)
    check(host, host, TRANSPORTS)


@pytest.mark.slow
def test_ucx_finds_the_device_without_a_node_in_dev(host):
    host.crag("up")

    assert "Device: crag0:1" in host.run("ucx_info -d").stdout


def test_a_container_with_no_capability_has_a_device(host):
    inside = ("unshare --user --map-root-user --net --mount --pid --fork --kill-child --mount-proc "
              "sh -ec".split())
    script = """
        ip link set lo up
        setpriv --no-new-privs --bounding-set=-all sh -ec '
            grep -q "CapEff:.0*$" /proc/self/status
            crag up
            crag run rping -s -V -C 3 &
            until crag status --json | grep -q listening; do sleep 0.05; done
            crag run rping -c -v -V -C 3 -a 127.0.0.1
            ls /tmp/crag-65534/net-$(stat -L -c %i /proc/self/ns/net).sock
            crag down'"""

    assert "rdma-ping-2:" in host.plainly([*inside, script]).wait().stdout


def test_down_leaves_nothing_and_both_can_be_repeated(host):
    for _ in range(2):
        host.crag("up")
    assert programs_of(host) == ONE_DAEMON and files_of(host)

    for _ in range(2):
        host.crag("down")

    assert processes_of(host) == files_of(host) == []
    assert "crag up" in host.crag("status", check=False).stderr


def test_several_at_once_start_one_daemon(host):
    for each in [host.plainly("crag up") for _ in range(4)]:
        assert "crag0 is up" in each.wait().stdout

    assert programs_of(host) == ONE_DAEMON


def test_down_finds_a_daemon_as_soon_as_ctrl_c_no_longer_would(host):
    up = host.plainly("strace -f -e trace=setsid -e inject=setsid:signal=STOP crag up")
    up.wait_for_output("stopped by SIGSTOP")

    assert ".lock" in [file.suffix for file in files_of(host)]
    host.crag("down")

    assert "the daemon did not start" in up.wait(check=False).stderr
    assert processes_of(host) == files_of(host) == []


def test_a_killed_daemon_does_not_block_the_next(host):
    host.crag("up")
    os.kill(host.status()["pid"], signal.SIGKILL)
    wait_for(lambda: not processes_of(host), "the daemon to end")

    host.crag("up")

    assert "PORT_ACTIVE" in host.run("ibv_devinfo").stdout


@pytest.mark.parametrize("suffixes", [(".lock",), (".sysfs",),
                                      (".sock", ".lock", ".log", ".sysfs")])
def test_a_daemon_whose_files_are_deleted_is_found_again(host, suffixes):
    host.crag("up")
    pid = host.status()["pid"]

    # Each goes in one step, since the daemon would mend the tree under the hands of `rm -r`.
    with tempfile.TemporaryDirectory(dir="/tmp") as bin:
        for file in files_of(host):
            if file.suffix in suffixes:
                file.rename(f"{bin}/{file.name}")

    wait_for(lambda: not host.crag("status", check=False).returncode, "the files to return")
    assert "state" in host.run("ls /sys/class/infiniband/crag0/ports/1").stdout.split()
    assert "crag0 is up" in host.crag("up").stdout and host.status()["pid"] == pid
    host.crag("down")
    assert processes_of(host) == files_of(host) == []


def test_a_daemon_whose_lock_file_is_replaced_ends(host):
    host.crag("up")
    lock, = (file for file in files_of(host) if file.suffix == ".lock")

    host.plainly(["sh", "-ec", f"umask 77; touch {lock}.new; mv {lock}.new {lock}"]).wait()

    wait_for(lambda: not processes_of(host), "the daemon to end")
    assert "crag0 is up" in host.crag("up").stdout


def test_a_killed_daemon_does_not_hide_the_hosts(lab):
    own = OwnHost(lab.a.namespace)
    own.crag("up lo")
    pid = own.status()["pid"]
    assert pid != lab.a.status()["pid"]

    os.kill(pid, signal.SIGKILL)

    wait_for(lambda: "net_memif" in own.crag("status", check=False).stdout, "the host's daemon")
    own.crag("down")
    assert files_of(own) == []


def test_another_user_neither_finds_nor_ends_the_daemon(host):
    host.crag("up")

    assert "no daemon listens" in host.crag("status", "daemon", check=False).stderr
    host.crag("down", "daemon")
    refused = host.crag("up", "daemon", check=False)

    assert refused.returncode == 1
    assert f"UDP port {ROCE_PORT} is taken by a program of user nobody" in refused.stderr
    assert host.status()["port"]["state"] == "active"


@pytest.mark.parametrize("family", ["4", "6"])
def test_the_program_that_has_the_port_is_named(host, family):
    holder = host.plainly(f"socat -u UDP{family}-RECV:{ROCE_PORT},reuseport -")
    wait_for(lambda: str(ROCE_PORT) in host.run("ss -uan").stdout, "socat to bind")

    refused = host.crag("up", check=False)

    assert f"is taken by socat (pid {holder.pid}) of user nobody" in refused.stderr
    assert files_of(host) == []


def test_the_default_routes_interface_is_chosen_among_several(host):
    add_interfaces(host, "192.0.2.1/24", "198.51.100.1/24")
    assert "both Eth0 and Eth1 have addresses" in host.crag("up", check=False).stderr

    host.ip("route add default via 198.51.100.254")

    assert "is up on Eth1" in host.crag("up").stdout
    assert "already up on Eth1" in host.crag("up Eth0", check=False).stderr


@pytest.mark.parametrize("arguments, status, words", [
    ("eth9", 1, "there is no interface eth9"),
    ("lo lo", 2, "up takes one interface"),
    ("lo -- --mtu 7", 1, "--mtu"),
    pytest.param("bare", 1, "bare has no link or no address", marks=pytest.mark.slow),
])
def test_a_mistake_is_named_and_leaves_nothing(host, arguments, status, words):
    host.ip("link add bare type veth peer name far")

    refused = host.crag(f"up {arguments}", check=False)

    assert (refused.returncode, words in refused.stderr) == (status, True), str(refused)
    assert processes_of(host) == files_of(host) == []


def test_a_folder_that_another_user_has_made_is_not_used(host):
    user = str(62000 + os.getpid() % 1000)
    folder = Path(f"/tmp/crag-{user}")
    folder.mkdir()
    folder.chmod(0o777)

    refused = host.crag("up", user, check=False)

    folder.rmdir()
    assert f"{folder} is not a folder that only you can write" in refused.stderr


def test_an_interface_without_neighbours_or_a_mac_carries_roce(hosts):
    """As a VPN's does. socat moves its packets over the veth pair."""
    join([host.namespace for host in hosts.hosts], 1500)
    for number, (host, other) in enumerate(zip(hosts.hosts, hosts.hosts[::-1]), 1):
        host.ip("tuntap add vpn mode tun")
        host.plainly(["socat", f"TUN:198.51.100.{number}/24,tun-name=vpn,iff-no-pi,up",
                      f"UDP-DATAGRAM:{other.address}:9000,bind=:9000"], "root")
        wait_for(lambda: ":9000" in host.run("ss -uan").stdout, "the tunnel")
        host.crag("up vpn")

    run_program("rping", hosts.a, hosts.b, "198.51.100.1")
