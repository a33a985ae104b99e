# SPDX-License-Identifier: BSD-3-Clause
"""crag ping, with each thing broken that it claims to tell apart."""

import pytest

from lab import wait_for
from switch import filtering, on_switch

pytestmark = pytest.mark.lab(link="veth")

FAR = "198.51.100.2"


def failure(host, arguments, user=None):
    failed = host.run(f"crag ping {arguments}", user, check=False)
    assert failed.returncode == 1, str(failed)
    return failed


# af_packet would put IPv4's fragments together before the daemon saw them.
@pytest.mark.lab(link="memif")
@pytest.mark.parametrize("family, seen", [("address", 1500), ("address6", 1496)])
def test_a_host_with_a_smaller_mtu(lab, family, seen):
    lab.b.ip("link set crag0 mtu 1500")
    try:
        failed = failure(lab.a, getattr(lab.b, family))
        too_much = failure(lab.b, f"--mtu 4096 {lab.a.address}")
    finally:
        lab.b.ip("link set crag0 mtu 4200")

    assert "MTU 1024:" in failed.stdout
    assert f"the return path has a link MTU of about {seen}" in failed.stderr
    assert "crag0 has RoCE MTU 1024" in too_much.stderr


@pytest.mark.parametrize("user, ways", [(None, "both ways"), ("nobody", "to the host")])
@pytest.mark.parametrize("family", ["address", "address6"])
def test_a_host_that_runs_no_program_answers(lab, family, user, ways):
    address = getattr(lab.b, family)

    with lab.b.counting() as grown:
        output = lab.a.run(f"crag ping {address}", user).stdout

    assert f"RoCE v2 reaches {address} from {getattr(lab.a, family)} on crag0" in output
    assert output.count("answer in") == 3 <= grown["cm_rejects_sent"]
    assert f"MTU 4096: IP packets of 4184 bytes pass {ways}" in output
    assert "Not tested: RoCE packets of that size" in output


def test_its_own_address_proves_no_link(lab):
    output = lab.a.run(f"crag ping {lab.a.address}").stdout

    assert "this device's own" in output and "pass" not in output


def test_no_route_and_no_neighbour(lab):
    assert "no route leads to 203.0.113.9" in failure(lab.a, "203.0.113.9").stderr
    assert "no neighbour answers" in failure(lab.a, "-W 0.2 192.0.2.99").stderr


@pytest.mark.parametrize("match, complaint", [
    ("udp dport 4791", "though it answers IP"), ("ether type ip", "and no answer to IP")])
def test_no_roce_answer(lab, match, complaint):
    lab.a.run(f"crag ping -c 1 {lab.b.address}")

    with filtering(match):
        failed = failure(lab.a, f"-W 0.6 {lab.b.address}")

    assert failed.stdout == ""
    assert f"no RoCE answer from {lab.b.address}, {complaint}" in failed.stderr


@pytest.mark.slow
def test_without_icmp_it_claims_no_mtu(lab):
    with filtering("ip protocol icmp"):
        output = lab.a.run(f"crag ping -W 1 {lab.b.address}").stdout

    assert "RoCE v2 reaches" in output and "MTU not established" in output


def test_a_switch_that_drops_large_frames(lab):
    with on_switch(("ip link set port-b mtu 2200", "ip link set port-b mtu 4200")):
        failed = failure(lab.a, lab.b.address)
        lab.a.run(f"crag ping --mtu 2048 {lab.b.address}")

    assert "MTU 2048:" in failed.stdout
    assert "a switch or the host drops larger packets" in failed.stderr
    assert "at least 4184, or have programs use MTU 2048" in failed.stderr


def test_a_short_outage_is_not_taken_for_a_smaller_mtu(lab):
    with filtering("icmp type echo-request meta length gt 4000 numgen inc mod 4 != 3"):
        assert "MTU 4096:" in lab.a.run(f"crag ping {lab.b.address}").stdout


@pytest.mark.slow
@pytest.mark.parametrize("user", [None, "nobody"])
def test_a_router_with_a_smaller_mtu_is_named(lab, user):
    lab.a.ip(f"route replace {FAR} via 192.0.2.254")
    lab.b.ip(f"address replace {FAR}/24 dev crag0")
    try:
        # A redirect would lead host a past the router, since both hosts are on its one link.
        with on_switch(("sysctl net.ipv4.ip_forward=1 net.ipv4.conf.all.send_redirects=0 "
                        "net.ipv4.conf.br0.send_redirects=0", "sysctl net.ipv4.ip_forward=0"),
                       ("ip address add 192.0.2.254/24 dev br0 && "
                        f"ip route add {FAR} dev br0 mtu lock 1500", "ip address flush br0")):
            failed = failure(lab.a, FAR, user)
    finally:
        lab.a.ip(f"route delete {FAR}", "neighbour flush dev crag0")
        lab.b.ip(f"address delete {FAR}/24 dev crag0")

    assert "MTU 1024:" in failed.stdout
    assert "192.0.2.254 has a link MTU of 1500" in failed.stderr


@pytest.mark.slow
def test_a_port_that_is_down(lab):
    def await_port(state):
        wait_for(lambda: lab.a.status()["port"]["state"] == state, f"the port to be {state}")

    with on_switch(("ip link set port-a down", "ip link set port-a up")):
        await_port("down")
        failed = failure(lab.a, f"-W 0.2 {lab.b.address}")
    await_port("active")

    assert "the port of crag0 is down" in failed.stderr
