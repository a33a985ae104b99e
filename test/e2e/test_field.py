# SPDX-License-Identifier: BSD-3-Clause
"""Those of test/field-faults.md that belong to no other file."""

import ipaddress
import os
import re
import signal

import pytest

from frames import Packet, inject
from lab import ON_SWITCH, ROOT, decode, run, wait_for
from probe import gids
from test_api import run_cases
from verbs_check import PORT, Check, check

on_veth = pytest.mark.lab(link="veth")

SHORT = "--scenarios mix --rounds 1 --max-size 5000 --events"
ENDLESS = "--scenarios mix --seconds 100 --max-size 5000 --events --ack-timeout 20"
RC_SEND_ONLY = 4
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
UNSHARE = "unshare --mount --net --ipc --uts --pid --fork --mount-proc"


def finish(*checks):
    for each in checks:
        os.kill(each.client.pid, signal.SIGUSR1)
    for each in checks:
        assert each.finish()["mix"]


def test_every_test_that_the_table_names_exists():
    names = re.findall(r"`(\S+\.(?:py|c)): (\w+)`", (ROOT / "test/field-faults.md").read_text())

    assert len(names) > 40
    for file, name in names:
        assert re.search(rf"^(def test_|Test\(\w+, ){name}\b",
                         (ROOT / "test" / file).read_text(), re.M), f"{file} has no {name}"


def test_unequal_path_mtus_are_counted(lab):
    with lab.a.counting() as grown:
        run_cases(lab.a, "errors/unequal_path_mtus_fail_promptly")

    assert grown["resp_invalid_request"] >= 2 and grown["req_cqe_error"] == 3


@pytest.mark.slow
def test_1_gib_is_registered_under_a_low_limit_of_locked_memory(lab):
    run_cases(lab.a, "limits/the_longest_message_arrives", "nobody",
              program=f"prlimit --memlock={8192 << 10} verbs-api")


def test_16_clients_at_once_and_a_dpdk_program_among_them(lab, tmp_path):
    checks = [Check(lab.a, lab.a, ENDLESS, port=PORT + i) for i in range(8)]
    for each in checks:
        each.wait_until_mixing()
    assert len(lab.a.status()["clients"]) == 16

    dpdk = lab.a.run(f"env RUNTIME_DIRECTORY={tmp_path} verbs-dpdk --no-pci --no-huge -m 64 "
                     f"--no-shconf --no-telemetry --lcores 0@{min(os.sched_getaffinity(0))}")

    assert "the bytes are right" in dpdk.stdout
    finish(*checks)


@pytest.mark.parametrize("namespaces", [
    pytest.param(f"{UNSHARE} sh -ec '{{hide}}; exec {AS_NOBODY} {{program}}'", id="made by root"),
    pytest.param(f"{AS_NOBODY} {UNSHARE} --map-root-user sh -ec '{{hide}}; exec {{program}}'",
                 id="rootless"),
])
@pytest.mark.parametrize("memory", ["heap", "memfd"])
def test_a_client_in_a_container_needs_only_the_socket(lab, namespaces, memory):
    hide = ("mount -t tmpfs none /mnt; touch /mnt/rdma; "
            f"mount --bind {lab.a.socket} /mnt/rdma; "
            "mount -t tmpfs none /run; mount -t tmpfs none /sys")
    program = (f"env CRAG_SOCKET=/mnt/rdma VERBS_MEMORY={memory} crag run -- "
               "verbs-api --jobs 1 --color=never --filter builders/*")

    inside = run(namespaces.format(hide=hide, program=program))

    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", inside.stderr), str(inside)
    wait_for(lambda: not lab.a.status()["clients"], "the container's clients to go")


def test_a_rootless_container_trusts_no_socket_that_it_merely_finds(lab):
    script = ("mount --rbind /run /mnt; mount -t tmpfs none /run; "
              f"CRAG_SOCKET=/mnt/crag/{lab.a.socket.name} crag status")

    refused = run(f"{AS_NOBODY} unshare --map-root-user --mount sh -ec '{script}'", check=False)

    assert refused.returncode and "mount the socket itself" in refused.stderr, str(refused)


def test_a_full_transmit_ring_holds_up_only_what_is_meant_for_it(lab):
    """Nobody empties memif's ring while the other daemon is stopped."""
    def stalled():
        return lab.a.stats()["counters"]["drop_tx_stalled"]

    across = Check(lab.b, lab.a, ENDLESS).wait_until_mixing()
    peer, before = lab.b.status()["pid"], stalled()

    os.kill(peer, signal.SIGSTOP)
    try:
        flood = lab.a.start(f"ping -q -l 2000 -c 6000 -i 0.002 -W 1 {lab.b.address}")
        wait_for(lambda: stalled() > before, "the ring to fill")
        check(lab.a, lab.a, SHORT, port=PORT + 1)
        flood.kill()
    finally:
        os.kill(peer, signal.SIGCONT)

    finish(across)


@on_veth
def test_an_empty_send_leaves_in_a_padded_frame(lab, tmp_path):
    with lab.capture(tmp_path / "wire", "udp and ip[2:2] < 46"):
        check(lab.a, lab.b, "--scenarios sizes --max-size 8")

    sends = decode(tmp_path / "wire", "ip.len", "frame.len", "eth.padding",
                   where=f"infiniband.bth.opcode == {RC_SEND_ONLY}")
    assert {tuple(row) for row in sends} == {("44", "60", "0000")}


@on_veth
def test_clients_of_one_daemon_work_with_the_link_down(lab):
    def set_link(state, port):
        run([*ON_SWITCH, "ip", "link", "set", "port-a", state])
        wait_for(lambda: lab.a.status()["port"]["state"] == port, f"the port to be {port}")

    set_link("down", "down")
    check(lab.a, lab.a, SHORT)
    run_cases(lab.a, "errors/a_qp_can_be_joined_to_itself")
    set_link("up", "active")


@on_veth
def test_the_advertised_flags_are_those_that_are_tested(lab):
    def describe():
        return lab.a.run("ibv_devinfo -v -d crag0").stdout

    def bad_pkeys():
        return int(re.search(r"bad_pkey_cntr:\s+(\w+)", describe())[1], 0)

    tested = {1: "BAD_PKEY_CNTR: here",
              2: "BAD_QKEY_CNTR: the suite unreliable",
              10: "PORT_ACTIVE_EVENT: test_port.py",
              11: "SYS_IMAGE_GUID: here",
              12: "RC_RNR_NAK_GEN: the suite errors",
              17: "MEM_WINDOW: the suite windows",
              20: "XRC: the suite xrc",
              21: "MEM_MGT_EXTENSIONS: the suites windows and fast_reg",
              24: "MEM_WINDOW_TYPE_2B: the suite windows",
              26: "RAW_IP_CSUM: test_raw.py",
              29: "MANAGED_FLOW_STEERING: test_raw.py"}
    text, before = describe(), bad_pkeys()

    inject(lab.a, Packet(lab.b.address, lab.a.address, 0x123, 0, pkey=1))

    assert int(re.search(r"device_cap_flags:\s+(\w+)", text)[1], 0) == sum(1 << n for n in tested)
    assert re.search(r"sys_image_guid:\s+(\S+)", text)[1] == lab.a.status()["guid"]
    wait_for(lambda: bad_pkeys() == before + 1, "the wrong P_Key to be counted")


@on_veth
def test_every_gid_of_a_host_without_ipv6_is_usable(lab, labs):
    for host in lab.hosts:
        host.stop_daemon()
        run(f"ip netns exec {host.namespace} sysctl -w net.ipv6.conf.default.disable_ipv6=1")
        host.start_daemon()
    lab.a.ip("address add 192.0.2.101/24 dev crag0")
    wait_for(lambda: len(gids(lab.a)) > 1, "the second address")

    listed = re.findall(r"GID\[\s*(\d+)\]:\s+([^,\s]+)", lab.a.run("ibv_devinfo -v").stdout)

    assert [(index, str(ipaddress.ip_address(gid).ipv4_mapped)) for index, gid in listed] == [
        ("0", lab.a.address), ("1", "192.0.2.101"), ("3", lab.a.address)]
    for index, _ in listed:
        check(lab.a, lab.b, SHORT, own=(f"--gid {index}", "--gid 0"))
    labs.down()
