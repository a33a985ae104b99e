# SPDX-License-Identifier: BSD-3-Clause
"""The device follows what `ip` does to its interface and to the network around it."""

import re
import signal
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

import protocol
from connections import run_program
from lab import ON_SWITCH, decode, run, wait_for
from probe import Echo, Events, gid_index, gids
from verbs_check import Check, check

DEFAULT_DSCP = 10
pytestmark = pytest.mark.lab(link="veth", options=f"--roce-v1 --default-dscp {DEFAULT_DSCP}")

SHORT = "--scenarios mix --rounds 1 --max-size 5000 --events"
PATIENT = "--scenarios mix --seconds 100 --max-size 5000 --events --ack-timeout 20"
GID_CHANGE, PORT_ERR, PORT_ACTIVE = "GID table change", "port error", "port active"
# Of host a and of host b, by IP version.
SUBNETS = {4: ("198.51.100.", "203.0.113."), 6: ("2001:db8:a::", "2001:db8:b::")}
PREFIX = {4: 24, 6: 64}


def on_switch(*commands):
    for command in commands:
        run([*ON_SWITCH, *command.split()])


def flows(host):
    """Waits until more requests have arrived than can have been on their way."""
    def writes():
        return host.stats()["counters"]["rx_write_requests"]

    before = writes()
    wait_for(lambda: writes() > before + 300, "traffic")


@contextmanager
def traffic(server, client, **more):
    """Checked RC traffic, which must last through the block and still flow after it."""
    running = Check(server, client, PATIENT, **more).wait_until_mixing()
    yield
    flows(server)
    running.client.signal(signal.SIGUSR1)
    assert running.finish()["mix"]


def gid_options(lab, addresses, version="v2"):
    return [f"--gid {gid_index(host, address, version)}"
            for host, address in zip(lab.hosts, addresses)]


@pytest.fixture
def own_lab(lab, labs):
    """For a test that changes the network. Its link-local addresses have already appeared."""
    for host in lab.hosts:
        wait_for(lambda: any(address.startswith("fe80") for address, _ in gids(host)), "fe80::")
    yield lab
    labs.down()


@pytest.fixture
def routed(lab, labs):
    """The switch becomes a router between br0, which host a is on, and host b's port."""
    on_switch("ip link set port-b nomaster",
              "sysctl -w net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
    for side, (host, interface) in enumerate(zip(lab.hosts, ["br0", "port-b"])):
        on_switch(f"sysctl -w net.ipv6.conf.{interface}.accept_dad=0 "
                  f"net.ipv6.conf.{interface}.disable_ipv6=0")
        for version, subnets in SUBNETS.items():
            near, far, length = subnets[side], subnets[1 - side], PREFIX[version]
            flags = "nodad" if version == 6 else ""
            on_switch(f"ip address add {near}254/{length} dev {interface} {flags}")
            host.ip(f"address add {near}1/{length} dev crag0 {flags}",
                    f"route add {far}0/{length} via {near}254")
    yield lab
    labs.down()


def at(host, address):
    return SimpleNamespace(address=address, start=host.start, stats=host.stats)


@pytest.mark.parametrize("network", ["ipv4", "ipv6"])
def test_the_first_datagram_to_an_unresolved_neighbour_arrives(lab, network):
    here, there = (host.address if network == "ipv4" else host.address6 for host in lab.hosts)
    echo = Echo(lab.b)
    for host in lab.hosts:
        host.ip("neighbour flush dev crag0")

    heard, answer = echo.ask(lab.a, there, f"-g {gid_index(lab.a, here)}")

    assert heard == f"{network} {gid_index(lab.b, there)} {here} {there}"
    assert answer == f"{network} {gid_index(lab.a, here)} {there} {here}"


def test_gids_of_different_families_are_refused_at_once(lab):
    for source, destination in (lab.a.address, lab.b.address6), (lab.a.address6, lab.b.address):
        asking = lab.a.run(f"verbs-probe -g {gid_index(lab.a, source)} ask {destination} 2",
                           check=False)

        assert "ibv_create_ah: Invalid argument" in asking.stderr
        assert f"cannot reach {destination}: choose a GID of the same IP version" in (
            asking.stderr + lab.a.log())


@pytest.mark.parametrize("group", ["239.1.2.3", "ff05::1:2:3"])
def test_a_datagram_to_a_group_has_no_gid_index_and_can_be_answered(lab, group):
    network = "ipv6" if ":" in group else "ipv4"
    here, there = (host.address if network == "ipv4" else host.address6 for host in lab.hosts)

    heard, answer = Echo(lab.b, group).ask(lab.a, group, f"-g {gid_index(lab.a, here)}")

    assert heard == f"{network} -1 {here} {group}"
    assert answer.split()[2:] == [there, here]


def test_a_traffic_class_overrides_the_default_dscp(lab, tmp_path):
    echo = Echo(lab.b)
    with lab.capture(tmp_path / "wire"):
        for options in "", f"-t {46 << 2}":
            echo.ask(lab.a, lab.b.address, options)
            echo.ask(lab.a, lab.b.address6, f"{options} -g {gid_index(lab.a, lab.a.address6)}")
        write = "ib_write_lat -d crag0 -x 0 -F -n 5"
        lab.pair(f"{write} --tclass {26 << 2}", f"{write} {lab.a.address}")

    rows = decode(tmp_path / "wire", "ip.src", "ip.dsfield.dscp", "ipv6.tclass.dscp")
    # A reply takes the class of its request.
    assert [int(v4 or v6) for _, v4, v6 in rows[:8]] == [DEFAULT_DSCP] * 4 + [46] * 4
    assert {(source, int(dscp)) for source, dscp, _ in rows[8:]} == {
        (lab.a.address, 26), (lab.b.address, DEFAULT_DSCP)}


def test_a_hop_limit_that_would_pass_no_router_becomes_the_default(lab, tmp_path):
    with closing(protocol.Client(lab.a).open()) as client, lab.capture(tmp_path / "wire"):
        cq, region = client.cq(), client.register_memfd()
        for client.hop_limit in 0, 1, 2:
            qp = client.qp(cq)
            client.connect(qp, 100 + client.hop_limit, lab.b.address, timeout=10)
            assert client.perform(cq, qp, protocol.WRITE, region, region) == protocol.RETRY_EXC_ERR

    rows = decode(tmp_path / "wire", "infiniband.bth.destqp", "ip.ttl")
    # Each QP's offer of selective repeat goes to QP 1, with that QP's hop limit.
    assert {(int(qpn, 0), int(ttl)) for qpn, ttl in rows} == {
        (100, 64), (101, 64), (102, 2), (1, 64), (1, 2)}


@pytest.mark.not_on_a_socket("it cannot carry RoCE v1")
def test_v1_and_v2_run_side_by_side(lab, tmp_path):
    addresses = [host.address for host in lab.hosts]
    own = {version: gid_options(lab, addresses, version) for version in ("v1", "v2")}
    here, there = (gid_index(host, host.address, "v1") for host in lab.hosts)

    with lab.capture(tmp_path / "wire", "udp port 4791 or ether proto 0x8915"):
        both = [Check(lab.a, lab.b, SHORT, port=18600 + n, own=own[version])
                for n, version in enumerate(own)]
        assert all(running.finish()["mix"] for running in both)
        heard, answer = Echo(lab.b).ask(lab.a, lab.b.address, f"-g {here}")

    assert heard == f"v1 {there} {lab.a.address} {lab.b.address}"
    assert answer == f"v1 {here} {lab.b.address} {lab.a.address}"
    rows = decode(tmp_path / "wire", "eth.type", "infiniband.bth.opcode",
                  where="eth.type != 0x88b5")
    assert all(opcode for _, opcode in rows)
    for ethertype in "0x8915", "0x0800":
        assert len({opcode for kind, opcode in rows if kind == ethertype}) >= 10


def test_the_active_mtu_follows_the_link_mtu(lab):
    def active_mtu():
        return int(re.search(r"active_mtu:\s+(\d+)", lab.a.run("ibv_devinfo -d crag0").stdout)[1])

    with traffic(lab.a, lab.b):
        lab.a.ip("link set crag0 mtu 1500")
        assert active_mtu() == 1024
        refused = Check(lab.a, lab.b, "--mtu 4096", port=18601).server.wait(check=False)
        assert "path MTU 4096 does not fit crag0 (link MTU 1500)" in refused.stderr + lab.a.log()
        lab.a.ip("link set crag0 mtu 4200")
        assert active_mtu() == 4096
    check(lab.a, lab.b, f"{SHORT} --mtu 4096", port=18602)


def test_traffic_resumes_when_the_link_comes_back(lab):
    events = Events(lab.a)
    with traffic(lab.a, lab.b):
        on_switch("ip link set port-a down")
        events.expect(PORT_ERR)
        on_switch("ip link set port-a up")
        events.expect(PORT_ACTIVE)


@pytest.mark.not_on_a_socket("it has no GIDs for RoCE v1")
def test_addresses_come_and_go_under_traffic_and_indices_stay(own_lab):
    a, b = own_lab.hosts
    first, second = "198.51.100.1", "2001:db8:a::1"
    before, events = gids(a), Events(a)

    with traffic(a, b):
        a.ip(f"address add {first}/24 dev crag0")
        events.expect(GID_CHANGE)
        a.ip(f"address add {second}/64 dev crag0 nodad")
        events.expect(GID_CHANGE)
        index, added = gid_index(a, second), gids(a)
        assert before.items() < added.items() and len(added) == len(before) + 4
        flows(a)
        a.ip(f"address delete {first}/24 dev crag0")
        events.expect(GID_CHANGE)
        wait_for(lambda: (first, "v2") not in gids(a), "the GID to go")
        assert gids(a) == {key: value for key, value in added.items() if key[0] != first}

    b.ip("route add 2001:db8:a::/64 dev crag0")
    heard, _ = Echo(a).ask(b, second, f"-g {gid_index(b, b.address6)}")
    assert heard == f"ipv6 {index} {b.address6} {second}"


def test_a_connection_fails_in_bounded_time_when_its_address_goes(own_lab):
    a, b = own_lab.hosts
    running = Check(a, b, "--scenarios mix --seconds 100 --events --ack-timeout 16",
                    own=gid_options(own_lab, [a.address6, b.address6])).wait_until_mixing()

    with a.counting() as grown:
        a.ip(f"address delete {a.address6}/64 dev crag0")
        failures = [side.wait(check=False) for side in (running.server, running.client)]

    assert any("retry counter exceeded" in side.stderr for side in failures)
    assert grown["drop_no_route"]


@pytest.mark.not_on_a_socket("it cannot carry RoCE v1")
def test_rc_and_answers_to_datagrams_cross_a_router(routed):
    echo = Echo(routed.a)
    for version, subnets in SUBNETS.items():
        here, there = addresses = [f"{subnet}1" for subnet in subnets]
        check(at(routed.a, here), routed.b, SHORT, port=18600 + version,
              own=gid_options(routed, addresses))

        _, answer = echo.ask(routed.b, here, f"-g {gid_index(routed.b, there)}")
        assert answer == f"ipv{version} {gid_index(routed.b, there)} {here} {there}"

        v1 = routed.b.run(f"verbs-probe -g {gid_index(routed.b, there, 'v1')} ask {here} 2",
                          check=False)
        assert "ibv_create_ah: Network is unreachable" in v1.stderr


def test_rdma_cm_crosses_a_router(routed):
    for subnet, _ in SUBNETS.values():
        for program in "rping", "udaddy":
            run_program(program, routed.a, routed.b, f"{subnet}1")


def test_a_connection_follows_a_neighbour_whose_mac_changes(routed):
    addresses = [f"{subnet}1" for subnet in SUBNETS[4]]
    new_mac = "02:c7:a6:00:ff:01"
    on_switch("sysctl -w net.ipv4.conf.port-b.arp_notify=1")

    # From then on the router drops what is sent to its old MAC.
    with traffic(at(routed.a, addresses[0]), routed.b, own=gid_options(routed, addresses)):
        on_switch(f"ip link set port-b address {new_mac}")
        wait_for(lambda: new_mac in routed.b.run("ip neighbour").stdout, "the kernel to learn it")
