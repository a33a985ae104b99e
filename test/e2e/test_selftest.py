# SPDX-License-Identifier: BSD-3-Clause
"""crag selftest, with each thing broken that it claims to tell apart."""

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lab import Process, wait_for
from selftest import ROWS, listen, rows_of
from switch import filtering, on_switch

pytestmark = pytest.mark.lab(link="veth")

# An address of the bridge's own kernel, which has no RoCE.
PLAIN_HOST = "192.0.2.254"


def cause(host, command, user="nobody"):
    failed = host.run(command, user, check=False)
    assert failed.returncode == 1 and "PASSED" not in failed.stdout, str(failed)
    return failed.stdout.partition("FAILED: ")[2]


def rewriting_the_ip_id(match):
    return filtering(f"udp dport 4791 {match}", "ip id set 7")


def test_alone_it_checks_the_device_and_says_what_it_left_out(lab):
    output = lab.a.run("crag selftest -s 0", "nobody").stdout

    assert rows_of(output) == ROWS and "PASSED" in output
    assert "the NIC and the link are not tested" in output and "local_packets +" in output


def test_only_the_listeners_command_gets_a_test(lab):
    assert "Run crag selftest --listen there" in cause(lab.a, f"crag selftest {lab.b.address}")
    listener, command = listen(lab.b, user="nobody")

    for key in "", "--key wrong", f"--key {command.split()[3][:-1]}":
        assert "has another key" in cause(lab.a, f"crag selftest {key} {lab.b.address6}")
    assert not any(client["regions"]["copied"] for client in lab.b.status()["clients"])
    with lab.b.counting() as grown:
        output = lab.a.run(f"{command} -s 0", "nobody").stdout

    assert rows_of(output) == ROWS and "not tested" not in output
    checked = sum(map(int, re.findall(r"^  write\S* +\d+ +(\d+)", output, re.M)))
    assert checked == grown["rx_write_requests"]
    assert f"Peer: {lab.a.address}\n" in listener.wait().stdout and "PASSED" in listener.stdout


def test_wrong_keys_do_not_make_the_daemon_build_reports(lab, tmp_path):
    """A report comes in a memfd, and the listener asks for two at most twice a second."""
    listen(lab.b)
    log, start = tmp_path / "calls", time.monotonic()

    with Process(f"strace -f -e trace=memfd_create -o {log} -p {lab.b.status()['pid']}") as strace:
        strace.wait_for_output("attached")
        for caller in [lab.a.start(f"crag selftest {lab.b.address}") for _ in range(16)]:
            assert "has another key" in caller.wait(check=False).stdout
        strace.signal(signal.SIGINT)
        strace.wait(check=False)

    assert log.read_text().count("memfd_create(") <= 2 * (1 + 2 * (time.monotonic() - start))


def test_a_listener_that_cannot_register_is_not_taken_for_a_wrong_key(lab):
    listener, command = listen(lab.b, under="refusing io_uring,userfaultfd")

    assert "the listener could not set up its end" in cause(lab.a, command)
    assert "FAILED: ibv_reg_mr failed" in listener.wait(check=False).stdout


def test_a_wrong_byte_fails_both_ends(lab):
    listener, command = listen(lab.b, "--memory shared")
    caller = lab.a.start(f"{command} --seconds 10")

    def buffers():
        with suppress(FileNotFoundError):
            return [fd for fd in Path(f"/proc/{listener.pid}/fd").iterdir()
                    if "memfd:crag-selftest" in os.readlink(fd)]

    with open(wait_for(buffers, "the listener's buffer")[0], "r+b") as buffer:
        while caller.returncode is None:
            os.pwrite(buffer.fileno(), b"!", 17)

    assert caller.returncode == listener.wait(check=False).returncode == 1
    assert "byte 17 of the batch is wrong at the peer.\nLikely cause: a bug" in caller.stdout


def test_a_switch_that_drops_large_frames(lab):
    listener, command = listen(lab.b)

    with on_switch(("ip link set port-b mtu 2200", "ip link set port-b mtu 4200")):
        said = cause(lab.a, f"{command} -s 0 -W 1", None)

    assert said.startswith("send of 4096 bytes")
    assert "it carries RoCE MTU 2048, and the port has 4096" in said
    assert listener.wait(check=False).returncode == 1


def test_a_peer_with_a_smaller_mtu(lab):
    _, command = listen(lab.b)
    lab.b.ip("link set crag0 mtu 1500")
    wait_for(lambda: lab.b.status()["port"]["roce_mtu"] == 1024, "the new MTU")

    said = cause(lab.a, command)

    lab.b.ip("link set crag0 mtu 4200")
    wait_for(lambda: lab.b.status()["port"]["roce_mtu"] == 4096, "the old MTU")
    assert "the peer's RoCE MTU is below this port's 4096" in said


def test_answers_that_are_rewritten_on_the_way(lab):
    with rewriting_the_ip_id(f"ip saddr {lab.b.address}"):
        assert "wrong ICRC" in cause(lab.a, f"crag selftest -W 0.6 {lab.b.address}")


def test_requests_that_are_rewritten_on_the_way_show_at_the_listener(lab):
    listener, command = listen(lab.b)

    with rewriting_the_ip_id(f"ip saddr {lab.a.address}"):
        lab.a.start(command)
        listener.wait_for_output("wrong ICRC")


def test_a_swallowed_port(lab):
    with filtering("udp dport 4791"):
        said = cause(lab.a, f"crag selftest -W 0.6 {lab.b.address}")

    assert "UDP port 4791 is swallowed" in said


def test_a_host_without_roce(lab):
    with on_switch((f"ip address add {PLAIN_HOST}/24 dev br0", "ip address flush br0")):
        said = cause(lab.a, f"crag selftest -W 0.6 {PLAIN_HOST}")

    assert "no answer to the CM, because the peer refuses UDP port 4791" in said


@pytest.mark.slow
def test_a_host_that_answers_nothing(lab):
    with filtering("ether type ip"):
        said = cause(lab.a, f"crag selftest -W 0.6 {lab.b.address}", None)

    assert "no answer to the CM, nor to IP packets" in said


def test_an_address_with_no_route(lab):
    assert "no route leads to 203.0.113.9" in cause(lab.a, "crag selftest 203.0.113.9")
