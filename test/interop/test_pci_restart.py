# SPDX-License-Identifier: BSD-3-Clause
"""`crag restart` on a NIC that is bound to vfio-pci, and so has one owner at a time."""

import signal

import pytest

from guest import DPDK_NICS, HOT_NIC, IPV4_GID, MTU
from lab import decode
from restarts import restart
from verbs_check import Check

# Beside other soaks, the emulated guest stands still for longer than its peer's retries last.
pytestmark = [pytest.mark.soak, pytest.mark.alone, pytest.mark.lab(link="veth")]

EACH_NIC = pytest.mark.parametrize("nic", [*DPDK_NICS, HOT_NIC])
MIX = "--events --max-size 70000 --mtu 4096 --scenarios mix --seconds 200"
# 7 retries of 134 ms, which is less than a restart allows for any NIC.
IMPATIENT = "--ack-timeout 15"


def goes_on(peer, traffic):
    def received():
        return peer.stats()["counters"]["rx_send_requests"]

    before = received()
    traffic.client.wait_until(lambda: received() > before + 300, "the traffic going on")


def finish(traffic):
    traffic.client.signal(signal.SIGUSR1)
    assert traffic.finish()["mix"]


@EACH_NIC
def test_a_crag_peer_waits_for_the_nic(lab, dpdk_guest, nic, tmp_path):
    host = dpdk_guest.crag_host(nic)
    traffic = Check(host, lab.a, f"{MIX} {IMPATIENT}").wait_until_mixing()
    before = host.status()

    # The second time, the old daemon is itself a successor.
    for _ in range(2):
        with lab.capture(tmp_path / "wire", f"udp and src {host.address} and less 200"):
            goes_on(lab.a, traffic)
            pause = restart(host)
            goes_on(lab.a, traffic)
        gap = max(float(delta) for [delta] in decode(tmp_path / "wire", "frame.time_delta"))
        print(f"{nic}: a pause of {pause:.0f} ms, and {gap * 1000:.0f} ms between two frames")

    after = host.status()
    finish(traffic)
    assert after["pid"] != before["pid"] and after["gids"] == before["gids"]
    assert after["port"]["pause"] == before["port"]["pause"]


@EACH_NIC
def test_the_old_daemon_takes_the_nic_back_from_a_successor_that_fails(lab, dpdk_guest, nic):
    """The successor learns of the path MTU from the state, which it reads once its NIC runs."""
    host = dpdk_guest.crag_host(nic)
    traffic = Check(host, lab.a, f"{MIX} {IMPATIENT}").wait_until_mixing()
    before = host.status()

    host.file.write_text("mtu = 1500\n")
    failed = host.run("crag restart", timeout=150, check=False)
    host.file.write_text(f"mtu = {MTU}\n")

    assert failed.returncode == 1 and "too small for its connections" in failed.stdout, str(failed)
    goes_on(lab.a, traffic)
    after = host.status()
    assert after["pid"] == before["pid"]
    assert after["engines"][0]["wakeup"] == before["engines"][0]["wakeup"]
    restart(host)
    goes_on(lab.a, traffic)
    finish(traffic)


def test_only_force_risks_a_peer_that_cannot_be_told_to_wait(lab, dpdk_guest):
    host = dpdk_guest.crag_host()
    both = f"{MIX} {IMPATIENT} --no-fences"
    traffic = Check(host, dpdk_guest, both, own=("", f"--gid {IPV4_GID}")).wait_until_mixing()
    pid = host.status()["pid"]

    refused = host.run("crag restart", timeout=150, check=False)

    assert refused.returncode == 1, str(refused)
    assert f"at {dpdk_guest.address}, may give up after 939 ms" in refused.stdout
    assert "--force" in refused.stdout and host.status()["pid"] == pid
    traffic.client.signal("USR1")
    assert traffic.finish()["mix"]

    traffic = Check(host, dpdk_guest, both, own=("", f"--gid {IPV4_GID}")).wait_until_mixing()
    host.run("crag restart --force", timeout=150)

    assert host.status()["pid"] != pid
    traffic.client.kill()
