# SPDX-License-Identifier: BSD-3-Clause
"""
A new user's way in the guest: a sample file, the cures of `crag check`, and the unit under a real
systemd, whose hardening must leave the daemon its NIC and its clients' memory.
"""

import json
import re
import signal

import pytest

from guest import FEW_DRIVERS, HERE
from lab import Host, words
from restarts import restart
from verbs_check import Check, check

pytestmark = [pytest.mark.slow, pytest.mark.lab(link="veth")]

NICS = "0000:00:11.0", "0000:00:12.0"
SLOW = "--events --ack-timeout 18 --max-size 70000 --rounds 1 --timeout 90"
FILE = "/etc/crag/crag.conf"
HUGEPAGES = "/proc/sys/vm/nr_hugepages"


class Server(Host):
    """The guest, as seen by programs that its systemd could have started."""

    def __init__(self, guest, prefix):
        super().__init__("server", 0)
        self.guest, self.samples = guest, prefix / "share/doc/crag/examples"
        self.systemd = guest.start(["bash", "-ec", f"""
            {FEW_DRIVERS}
            ip address flush dev eth0
            rm -rf /etc/crag && mkdir /etc/crag
            echo 0 >{HUGEPAGES}
            echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore
            exec {HERE}/under-systemd {prefix}/lib/systemd/system/cragd.service"""])
        self.pid = guest.start(["bash", "-c", f"""
            until [[ -S /run/systemd/private ]]; do sleep 0.2; done
            cat /proc/$(<{self.systemd.stem}.pid)/task/*/children"""]).wait(120).stdout.strip()

    def start(self, command, user=None):
        as_user = ["setpriv", "--reuid", user, "--regid=nogroup", "--clear-groups"] if user else []
        return self.guest.start(["nsenter", "--target", self.pid, "--pid", "--mount", *as_user,
                                 "crag", "run", *words(command)])

    def sh(self, script, check=True):
        return self.run(["bash", "-ec", script], timeout=300, check=check)

    def status(self):
        return json.loads(self.run("crag status --json").stdout)

    def configure(self, sample, *nics):
        """Copies the sample, names the NICs in it, and does what `crag check` says."""
        text, rest = (self.samples / sample).read_text(), iter(nics)
        self.address = re.search(r"^address = ([\d.]+)/", text, re.M)[1]
        copy = self.guest.folder / sample
        copy.write_text(re.sub("^port = .*", lambda _: f"port = {next(rest)}", text, flags=re.M))
        found = self.sh(f"systemctl stop cragd; cp {copy} {FILE}; crag check", check=False)
        failures = re.findall(r"^(?:FAIL +|WARN +(?=arp))(\w+).*\n +cure: (.*)", found.stdout, re.M)
        assert found.returncode == ("FAIL" in found.stdout), str(found)
        self.sh("\n".join([*(cure for _, cure in failures), "crag check"]))
        return [subject for subject, _ in failures]

    def start_daemon(self):
        self.sh("systemctl start cragd || ! cat /run/unit.log")


@pytest.fixture
def server(boot, prefix):
    guest = boot(("virtio-net-pci",) * 2)
    if not hasattr(guest, "server"):
        guest.server = Server(guest, prefix)
    return guest.server


def restart_under_a_connection(lab, server):
    """Returns the successor's pid."""
    unit = "systemctl show -p ActiveState -p MainPID -p NRestarts cragd"
    before = server.sh(unit).stdout
    pid = server.status()["pid"]
    traffic = Check(server, lab.a, f"{SLOW} --scenarios mix --seconds 80", "nobody",
                    own=("--memory mix", "")).wait_until_mixing()

    print(f"a pause of {restart(server)} ms")

    traffic.client.signal(signal.SIGUSR1)
    assert traffic.finish()["mix"]
    assert server.sh(unit).stdout == before and "ActiveState=active" in before
    assert (successor := server.status()["pid"]) != pid
    return successor


def assert_stops(server, pid):
    shown = server.sh(f"systemctl stop cragd; [[ ! -e /proc/{pid} ]]; systemctl show cragd").stdout

    assert "\nActiveState=inactive\n" in shown and "\nResult=success\n" in shown


def test_the_unit_does_not_start_unconfigured(server):
    shown = server.sh(f"rm -f {FILE}; systemctl restart cragd; systemctl show cragd").stdout

    assert "\nActiveState=inactive\n" in shown and "\nConditionResult=no\n" in shown


def test_a_shared_nic_serves_its_vlan_too_and_outlives_a_kill(lab, server):
    """The peer on the VLAN is `crag up`, on the guest's other NIC."""
    server.address, other = "192.0.2.40", "ip netns exec other"
    server.sh(f"""
        sed 's/^port = .*/port = eth2/' {server.samples}/shared-nic.conf >{FILE}
        ip netns add other
        ip link set eth1 netns other
        ip address add {server.address}/24 dev eth2
        on_vlan() {{
            $1 ip link set $2 up
            $1 ip link add link $2 name tagged up type vlan id 100
            $1 ip address add $3/24 dev tagged
        }}
        on_vlan "" eth2 198.51.100.1
        on_vlan "{other}" eth1 198.51.100.2""")
    server.start_daemon()
    server.sh("""
        systemctl kill --signal KILL cragd
        until [[ $(systemctl show -P NRestarts cragd) == 1 ]] && crag status; do sleep 1; done""")

    assert server.status()["port"]["driver"] == "af_xdp"
    assert check(lab.a, server, f"{SLOW} --mtu 1024 --scenarios mix", user="nobody")
    tagged = server.sh(f"""
        rping -s -V -C 3 -S 3000 -a 198.51.100.1 &
        {other} crag up eth1
        {other} rping -c -v -V -C 3 -S 3000 -a 198.51.100.1
        {other} crag down
        systemctl stop cragd
        ip link delete tagged
        ip address flush dev eth2
        ip link set eth2 down
        ip -n other link set eth1 netns 1""")
    assert "rdma-ping-2:" in tagged.stdout


@pytest.mark.soak
@pytest.mark.alone
def test_the_unit_restarts_on_a_shared_nic(lab, server):
    """On a busy machine, an emulated successor needs longer than the pause may last."""
    server.address = "192.0.2.40"
    server.sh(f"""
        sed 's/^port = .*/port = eth2/' {server.samples}/shared-nic.conf >{FILE}
        ip address add {server.address}/24 dev eth2
        ip link set eth2 up""")
    server.start_daemon()

    restart_under_a_connection(lab, server)
    assert_stops(server, restart_under_a_connection(lab, server))

    server.sh("ip address flush dev eth2; ip link set eth2 down")


def test_a_dedicated_nic_serves_an_unprivileged_client(lab, server):
    cured = server.configure("dedicated-nic.conf", NICS[0])
    server.sh(f"echo 'trust = nobody' >>{FILE}")
    server.start_daemon()

    assert cured == ["binding", "arp", "hugepages", "cores"]
    assert {"192.0.2.10", "2001:db8::10"} <= {gid["address"] for gid in server.status()["gids"]}
    both = Check(server, lab.a, f"{SLOW} --mtu 4096 --scenarios mix --seconds 80", "nobody",
                 own=("--memory mix", "")).wait_until_mixing()
    [client] = [each for each in server.status()["clients"] if each["name"] == "verbs-check"]
    both.client.signal(signal.SIGUSR1)
    assert both.finish()["mix"]
    assert client["regions"]["mapped"] and client["regions"]["copied"]


# A successor has only so long to start, and the guest needs a whole core for that.
@pytest.mark.alone
def test_the_unit_restarts_reloads_and_fails_for_a_bad_file(lab, server):
    server.configure("vm.conf", NICS[0])
    server.start_daemon()
    cramped = server.sh(f"echo 128 >{HUGEPAGES}; crag restart", check=False)
    assert "needs 256 MiB of hugepages beside the old daemon's, and 0 are free" in cramped.stdout
    server.sh(f"echo 300 >{HUGEPAGES}")
    pid = restart_under_a_connection(lab, server)

    server.sh(f"""
        sed -i -e '/^allow/d' -e 's|^address.*|address = 192.0.2.77/24\\nallow = nogroup|' {FILE}
        systemctl reload cragd || ! cat /run/unit.log""")
    failed = server.sh(f"echo 'mut = 1' >>{FILE}; systemctl reload cragd", check=False)

    shown = json.loads(server.run("crag status --json", "nobody").stdout)
    addresses = {gid["address"] for gid in shown["gids"]}
    assert "192.0.2.77" in addresses and server.address not in addresses
    assert failed.returncode and shown["pid"] == pid
    assert_stops(server, pid)


@pytest.mark.parametrize("sample, nics", [("vm.conf", NICS[:1]), ("bonded-pair.conf", NICS)])
def test_sample(lab, server, sample, nics):
    server.configure(sample, *nics)
    server.start_daemon()

    assert check(lab.a, server, f"{SLOW} --mtu 1024 --scenarios atomics", user="nobody")
    assert ("bond" in server.status()["port"]["driver"]) == (len(nics) == 2)
