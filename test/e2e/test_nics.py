# SPDX-License-Identifier: BSD-3-Clause
"""cragd on the test NIC of test/nic, and what becomes of it when parts of its host go away."""

import json
import os
import re
import shutil
import signal
import tempfile
from socket import AF_UNIX, SOCK_SEQPACKET, socket as make_socket

import pytest

from lab import BUILD, PERFTEST_PORT, Process, run, wait_for
from own_daemons import OwnHosts, namespaces
from verbs_check import Check, check, ipv6_gid

NIC = "0000:3b:00.0"
LIBRARIES = [BUILD / "test/nic" / name for name in ("libtest-nic.so", "libnic-events.so")]
RESET, REMOVE = signal.SIGUSR1, signal.SIGUSR2
# A peer's retries must last as long as the reset, also on a busy machine.
ENDLESS_MIX = "--scenarios mix --seconds 100 --qps 4 --mtu 4096 --events --ack-timeout 17"


def cragd(host, options, eal="", before=""):
    """`before` is a shell's, in a mount namespace of its own."""
    host.processes.append(Process([
        "ip", "netns", "exec", host.namespace, "sh", "-ec",
        f"{before} exec cragd --no-pci {eal} -- --config /dev/null --idle sleep --allow all "
        + options]))
    return host.processes[-1]


@pytest.fixture
def pair():
    """Two hosts without daemons, on a veth pair that their kernels leave alone."""
    with namespaces("a", "b") as names:
        hosts = OwnHosts(names)
        hosts.a.ip(f"link add wire0 type veth peer name wire0 netns {names[1]}")
        for host in hosts.hosts:
            host.ip("link set wire0 mtu 4200 arp off addrgenmode none", "link set wire0 up")
        yield hosts
        # A daemon that is killed leaves its socket behind.
        for process in (*hosts.a.processes, *hosts.b.processes):
            process.signal(signal.SIGTERM)
            process.wait(check=False)


def preload(model):
    return f"CRAG_TEST_NIC={model} LD_PRELOAD='{':'.join(map(str, LIBRARIES))}'"


def start_daemons(pair, model, engines=1):
    """Returns a's, whose port is the test NIC."""
    def start(host, engines, before=""):
        cpus = sorted(os.sched_getaffinity(0))
        lcores = ",".join(f"{n}@{cpus[n % len(cpus)]}" for n in range(engines))
        return cragd(
            host, f"--mtu 4200 --address {host.address}/24 --address {host.address6}/64",
            f"--no-huge -m256 --lcores {lcores} --vdev net_af_packet0,iface=wire0,"
            f"qpairs={engines},framesz=5120,blocksz=20480,framecnt=2048", before)

    daemons = start(pair.a, engines, preload(model)), start(pair.b, 1)
    for daemon in daemons:
        daemon.wait_for_output("crag0 is active")
    return daemons[0]


@pytest.mark.parametrize("model, engines, ipv6", [("net_iavf", 2, True), ("net_ena", 1, False)])
def test_resets_during_checked_traffic_lose_nothing(pair, model, engines, ipv6):
    """IPv6 needs the list of groups on that function. Over IPv4, ena would clear DF if it could."""
    daemon = start_daemons(pair, model, engines)
    own = [f"--gid {ipv6_gid(host) if ipv6 else 0}" for host in pair.hosts]
    traffic = Check(pair.a, pair.b, ENDLESS_MIX, own=own).wait_until_mixing()

    for resets in 1, 2:
        daemon.signal(RESET)
        daemon.wait_until(lambda: daemon.stderr.count("asked for a reset") == resets, "the reset")
        before = pair.a.stats()["counters"]["rx_packets"]
        traffic.client.wait_until(lambda: pair.a.stats()["counters"]["rx_packets"] > before + 100,
                                  "the traffic going on")

    os.kill(traffic.client.pid, signal.SIGUSR1)
    traffic.finish()
    pair.b.ip("neighbour flush dev crag0")
    run(f"ip netns exec {pair.b.namespace} ping -c 1 -w 30 {pair.a.address6}")


def test_a_reset_that_is_put_off_is_tried_again(pair):
    """The test NIC ends the daemon at any use of it in between."""
    daemon = start_daemons(pair, "slow_host", engines=2)

    daemon.signal(RESET)
    daemon.wait_for_output("cannot reset the NIC yet")
    pair.a.ip("link set crag0 address 02:00:00:00:07:01")
    daemon.wait_until(lambda: pair.a.stats() and "has had it" in daemon.stderr, "the reset")

    daemon.wait_until(lambda: pair.a.stats()["state"] == "active", "the link")
    check(pair.a, pair.b, "--scenarios atomics --rounds 1")
    assert daemon.stderr.count("cannot reset the NIC yet") == 1


def test_telemetry_keeps_off_a_nic_that_is_being_reset(pair, tmp_path):
    daemon = cragd(pair.a, f"--socket {tmp_path}/s", "--no-huge -m256 --vdev net_ring0",
                   f"RUNTIME_DIRECTORY={tmp_path} {preload('slow_to_reset')}")
    daemon.wait_for_output("crag0 is active")
    with make_socket(AF_UNIX, SOCK_SEQPACKET) as telemetry:
        def ask(command):
            telemetry.send(f"/ethdev/{command},0".encode())
            return json.loads(telemetry.recv(1 << 16))[f"/ethdev/{command}"]

        def is_reset():
            for command in "xstats", "stats", "link_status":
                ask(command)
            return "has had it" in daemon.stderr

        telemetry.connect(str(next(tmp_path.glob("dpdk/*/dpdk_telemetry.v2"))))
        telemetry.recv(1 << 16)
        daemon.signal(RESET)
        daemon.wait_until(is_reset, "the reset")

        assert "rx_good_packets" in ask("xstats")


def test_frames_that_arrive_in_pieces_are_joined(pair):
    start_daemons(pair, "chaining")

    check(pair.a, pair.b, "--scenarios mix --rounds 1 --mtu 4096")

    assert not pair.a.stats()["counters"]["drop_malformed"]


@pytest.mark.parametrize("model, event, words", [
    ("connectx_vf", REMOVE, "its NIC has been removed"),
    ("beyond_repair", RESET, "failed to reset the NIC")])
def test_losing_the_nic_wakes_every_client_and_fails_the_daemon(pair, model, event, words):
    daemon = start_daemons(pair, model)
    watcher = pair.a.start("ibv_asyncwatch -d crag0")
    watcher.wait_for_output("async event FD")
    sleeper = pair.a.start("ibv_rc_pingpong -e -g 0 -n 1000000000")
    sleeper.wait_for_port(PERFTEST_PORT)
    pair.b.start(f"ibv_rc_pingpong -e -g 0 -n 1000000000 {pair.a.address}")
    listener = pair.a.start("rping -s")
    sleeper.wait_until(lambda: pair.a.stats()["counters"]["rx_packets"] > 10
                       and pair.a.status()["objects"]["cm_id"], "both being under way")

    daemon.signal(event)

    assert daemon.wait(check=False).returncode == 1 and words in daemon.stderr
    assert "EAL:" not in daemon.stderr and "not ready" not in daemon.stderr
    watcher.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    assert sleeper.wait(check=False).returncode == 1
    assert listener.wait(check=False).returncode


def test_deleting_the_tap_fails_the_daemon(pair, tmp_path):
    daemon = cragd(pair.a, f"--port net_memif0,role=server --hugepages off --socket {tmp_path}/s")
    daemon.wait_for_output("clients use")

    pair.a.ip("link delete crag0")

    assert daemon.wait(check=False).returncode == 1
    assert "its interface has been deleted" in daemon.stderr


def test_a_deleted_socket_comes_back_or_else_fails_the_daemon(pair, tmp_path):
    folder = tmp_path / "run"
    socket, guid = folder / "s", folder / "s.sysfs/infiniband/crag0/node_guid"
    folder.mkdir(0o755)
    daemon = cragd(pair.a, f"--port udp:lo --socket {socket}")
    daemon.wait_for_output("crag0 is active")
    mode = socket.stat().st_mode
    wait_for(guid.exists, "the files of sysfs")

    (folder / "s.sysfs").rename(tmp_path / "gone")
    socket.unlink()

    daemon.wait_for_output("has been created again")
    run(f"env CRAG_SOCKET={socket} crag status")
    assert socket.stat().st_mode == mode and guid.exists()

    folder.rename(tmp_path / "elsewhere")

    assert daemon.wait(check=False).returncode == 1
    assert "its socket has been deleted" in daemon.stderr


def test_a_restored_socket_admits_the_group_and_nobody_else(pair):
    def admits(group):
        return not run(f"setpriv --reuid nobody --regid {group} --clear-groups "
                       f"env CRAG_SOCKET={socket} crag status", check=False).returncode

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        socket = f"{folder}/s"
        daemon = cragd(pair.a, f"--port udp:lo --socket {socket} --allow daemon")
        daemon.wait_for_output("crag0 is active")

        os.unlink(socket)

        daemon.wait_for_output("has been created again")
        assert admits("daemon") and not admits("nogroup") and not admits("root")
        daemon.signal(signal.SIGTERM)
        daemon.wait()


def test_the_start_warns_of_a_shared_connectx_that_keeps_roce(pair, tmp_path):
    daemon = cragd(pair.a, f"--port udp:lo --socket {tmp_path}/s", before=f"""
        mount -t tmpfs tmpfs /sys/bus
        mount -t tmpfs tmpfs /sys/class/net
        mkdir -p /sys/bus/pci/devices/{NIC}/infiniband/mlx5_0/ports/1/gids /sys/class/net/lo
        cd /sys/bus/pci/devices/{NIC}
        touch infiniband/mlx5_0/ports/1/gids/0
        ln -s ../../drivers/mlx5_core driver
        ln -s $PWD /sys/class/net/lo/device
        """)

    daemon.wait_for_output("crag0 is active")
    assert f"devlink dev param set pci/{NIC} name enable_roce value false" in daemon.stderr


def test_the_eal_reports_a_lack_of_hugepages_once_and_not_for_each_size(pair, tmp_path):
    daemon = cragd(pair.a, f"--socket {tmp_path}/s", "--in-memory --vdev net_null0", """
        for pool in /sys/kernel/mm/hugepages/* /sys/devices/system/node/*/hugepages/*; do
            mount -t tmpfs tmpfs $pool
            echo 0 | tee $pool/free_hugepages $pool/resv_hugepages $pool/surplus_hugepages \
                $pool/nr_overcommit_hugepages $pool/nr_hugepages
        done
        """).wait(check=False)

    assert "Cannot get hugepage information" in daemon.stderr
    assert "hugepages reported" not in daemon.stderr


def test_udev_leaves_the_taps_mac_alone(pair, prefix):
    if not shutil.which("udevadm"):
        pytest.skip("this needs udev")
    pair.a.ip("tuntap add crag0 mode tap")

    chosen = run(["ip", "netns", "exec", pair.a.namespace, "sh", "-ec", f"""
        mount -t tmpfs tmpfs /run
        mkdir /run/systemd && cp -r {prefix}/lib/systemd/network /run/systemd
        udevadm test-builtin net_setup_link /sys/class/net/crag0"""])

    file, = re.findall("^ID_NET_LINK_FILE=/run/(.*)", chosen.stdout, re.M)
    assert "MACAddressPolicy=none" in (prefix / "lib" / file).read_text()
