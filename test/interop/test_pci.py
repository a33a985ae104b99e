# SPDX-License-Identifier: BSD-3-Clause
"""cragd in the guest, whose kernel has what a test machine's may lack: VFIO and VLANs."""

import pytest

from guest import DPDK_NICS
from lab import decode
from probe import Echo
from verbs_check import check

pytestmark = pytest.mark.lab(link="veth")

SLOW = "--events --ack-timeout 18 --max-size 70000 --rounds 1 --timeout 45"


@pytest.mark.parametrize("nic, driver", zip(DPDK_NICS, ["net_virtio", "net_e1000_em"]))
def test_a_pci_nic_is_taken_over_through_vfio(lab, dpdk_guest, nic, driver, tmp_path):
    host = dpdk_guest.crag_host(nic)
    assert driver in host.log()

    with lab.capture(tmp_path / "wire", f"udp and src {host.address}"):
        counts = check(lab.a, host, f"{SLOW} --mtu 4096 --scenarios mix")
    assert not host.stats()["counters"]["drop_malformed"]

    assert counts["mix"] >= 256
    # e1000e fills in the IPv4 checksum itself.
    checksums = decode(tmp_path / "wire", "ip.checksum.status")
    assert len(checksums) > 100 and all(status == ["1"] for status in checksums)


@pytest.mark.parametrize("nic, checksum, pause", [
    (DPDK_NICS[0], "software", "unsupported"), (DPDK_NICS[1], "nic", "rx")])
def test_status_shows_what_the_nic_took_on(lab, dpdk_guest, nic, checksum, pause):
    port = dpdk_guest.crag_host(nic).status()["port"]

    assert (port["offloads"]["ipv4_checksum"], port["pause"]) == (checksum, pause)


def test_a_nic_that_the_kernel_holds_is_left_to_it(lab, dpdk_guest):
    refused = dpdk_guest.start(["bash", "-c", """
        pci=$(readlink -f /sys/class/net/eth0 | grep -o '0000:..:..\\..' | tail -n 1)
        exec cragd -a "$pci" -- --config /dev/null"""]).wait(check=False)

    assert refused.returncode == 1
    assert "still bound to the kernel's" in refused.stdout


def test_the_nic_follows_a_new_mac_of_crag0(lab, dpdk_guest):
    host = dpdk_guest.crag_host("e1000e")
    host.ip("link set crag0 address 02:c7:a6:00:01:02")
    lab.a.ip("neighbour flush dev crag0")

    _, answer = Echo(lab.a).ask(host, lab.a.address)

    assert answer == f"ipv4 0 {lab.a.address} {host.address}"
