# SPDX-License-Identifier: BSD-3-Clause
"""macvlan and ipvlan interfaces on crag0: beside it, and in the network namespace of a pod."""

import pytest

from connections import run_pair, run_program
from lab import Host, Process, decode, run, wait_for, words
from probe import gid_index, gids

pytestmark = pytest.mark.lab(link="veth")

MAC = "02:00:00:00:00:77"
KINDS = pytest.mark.parametrize("kind", ["macvlan", "ipvlan"])


def add_child(host, kind, options=""):
    address = f"address {MAC}" if kind == "macvlan" else ""
    added = run(f"ip -n {host.namespace} link add child link crag0 {address} {options} type {kind}"
                + (" mode bridge" if kind == "macvlan" else ""), check=False)
    if "Unknown device type" in added.stderr:
        pytest.skip(f"this kernel has no {kind}")
    added.wait()


class Pod(Host):
    """A network namespace whose programs use the daemon of `host`."""

    def __init__(self, host):
        super().__init__(f"{host.name}-pod", 0)
        self.inside = ["ip", "netns", "exec", self.namespace, "env", f"CRAG_SOCKET={host.socket}"]
        self.status = host.status

    def start(self, command, user=None):
        self.processes.append(Process([*self.inside, "crag", "run", *words(command)]))
        return self.processes[-1]


@pytest.fixture
def pod(lab):
    made = Pod(lab.a)
    run(["ip", "netns", "add", made.namespace])
    yield made
    for process in made.processes:
        process.kill()
    run(["ip", "netns", "delete", made.namespace])
    wait_for(lambda: {address for address, _ in gids(lab.a) if "." in address} == {lab.a.address},
             "the pod's GID to go")


def check_traffic(lab, tmp_path, kind, own, address, peer):
    with lab.capture(tmp_path / "wire"):
        run_program("rping", own, lab.b, address)
        run_program("rping", lab.b, own, peer)

    senders = {tuple(row) for row in decode(tmp_path / "wire", "ip.src", "eth.src",
                                            where=f"ip.dst == {peer}")}
    mac = MAC if kind == "macvlan" else lab.a.status()["port"]["mac"]
    assert senders == {(address, mac)}


@KINDS
def test_a_child_has_a_gid_and_sends_from_its_own_mac(lab, tmp_path, kind):
    add_child(lab.a, kind, "up")
    lab.a.ip("address add 198.51.100.1/24 dev child")
    lab.b.ip("address replace 198.51.100.2/24 dev crag0")
    index = gid_index(lab.a, "198.51.100.1")

    check_traffic(lab, tmp_path, kind, lab.a, "198.51.100.1", "198.51.100.2")

    ndev = lab.a.run(f"cat /sys/class/infiniband/crag0/ports/1/gid_attrs/ndevs/{index}")
    assert ndev.stdout == "child\n"
    lab.a.ip("link delete child")


@KINDS
@pytest.mark.parametrize("subnet", ["192.0.2", "203.0.113"], ids=["the-hosts-subnet", "its-own"])
def test_a_pod_uses_its_own_address(lab, pod, tmp_path, kind, subnet):
    add_child(lab.a, kind, f"netns {pod.namespace}")
    pod.ip("link set child up", f"address add {subnet}.50/24 dev child")
    lab.b.ip(f"address replace {subnet}.2/24 dev crag0")

    assert f"{subnet}.50" in pod.run("ibv_devinfo -v").stdout
    check_traffic(lab, tmp_path, kind, pod, f"{subnet}.50", f"{subnet}.2")


def test_a_child_of_another_interface_gets_no_gid(lab, pod):
    """Its parent has the same index in its own namespace as crag0 has in the host's."""
    index = lab.a.run("cat /sys/class/net/crag0/ifindex").stdout.strip()
    pod.ip(f"link add parent index {index} type veth peer name other index 999",
           "link add child link parent up type macvlan", "address add 203.0.113.50/24 dev child")

    assert "203.0.113.50" not in pod.run("ibv_devinfo -v").stdout


def test_a_pod_with_a_wildcard_source_uses_its_own_address(lab, pod):
    add_child(lab.a, "macvlan", f"netns {pod.namespace}")
    pod.ip("link set child up", "address add 203.0.113.50/24 dev child")
    lab.b.ip("address replace 203.0.113.2/24 dev crag0")

    for source in "-I 0.0.0.0", "":
        run_pair(lab.b, pod, "rping -s -C 1", f"rping -c -C 1 -a 203.0.113.2 {source}")
    run_pair(lab.b, pod, "ucmatose", "ucmatose -s 203.0.113.2 -b 0.0.0.0")


def test_a_pod_and_its_host_talk_within_their_subnet(lab, pod):
    add_child(lab.a, "macvlan", f"netns {pod.namespace}")
    pod.ip("link set child up", "address add 192.0.2.50/24 dev child")

    run_program("rping", pod, lab.a, "192.0.2.50")
    run_program("rping", lab.a, pod, lab.a.address)


def test_a_pod_that_takes_a_routed_peers_address_gets_none_of_its_traffic(lab, pod):
    far = "198.19.0.2"
    lab.b.ip(f"address replace {far}/32 dev crag0")
    lab.a.ip(f"route replace {far} via {lab.b.address}")
    add_child(lab.a, "macvlan", f"netns {pod.namespace}")
    pod.ip("link set child up", f"address add {far}/32 dev child")
    assert far in pod.run("ibv_devinfo -v").stdout

    run_program("rping", lab.b, lab.a, far)


def test_a_pod_that_gets_its_interface_late_gets_its_gid(lab, pod):
    pod.run("ibv_devinfo")
    add_child(lab.a, "macvlan", f"netns {pod.namespace}")
    pod.ip("link set child up", "address add 203.0.113.50/24 dev child")

    gid_index(lab.a, "203.0.113.50")


def test_a_pod_cannot_have_the_hosts_address(lab, pod):
    lab.a.ip("link add lower link crag0 up type macvlan", "address add 198.19.1.1/24 dev lower")
    add_child(lab.a, "macvlan", f"netns {pod.namespace}")
    pod.ip("link set child up", "address add 198.19.1.1/24 dev child",
           "address add 203.0.113.50/24 dev child")

    shown = pod.run("ibv_devinfo -v").stdout

    lab.a.ip("link delete lower")
    assert (shown.count("198.19.1.1"), shown.count("203.0.113.50")) == (1, 1)
