# SPDX-License-Identifier: BSD-3-Clause
"""crag check on made-up hosts. test/interop/test_service.py runs it, and its cures, on a kernel."""

import re
import shutil

import pytest

from lab import run

NIC, SIBLING = "0000:3b:00.0", "0000:3b:00.1"
PCI, NODES, CPUS = "sys/bus/pci/devices", "sys/devices/system/node", "sys/devices/system/cpu"
BIND = "modprobe vfio-pci && dpdk-devbind.py --bind=vfio-pci"
ROUTES = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n"
ZERO = "0" * 32


class MadeUp:
    """Two nodes of four CPUs, with a NIC on the second, and all as it should be."""

    def __init__(self, root):
        self.root, self.settings = root, root / "crag.conf"
        self.write({
            "crag.conf": f"# Of a test\nport = {NIC}\n  Cores = 6-7\nhugepages = 512M\nmtu = 4200",
            f"{CPUS}/online": "0-7", f"{CPUS}/isolated": "6-7",
            f"{NODES}/node0/cpulist": "0-3", f"{NODES}/node1/cpulist": "4-7",
            f"{PCI}/{NIC}/class": "0x020000", f"{PCI}/{NIC}/numa_node": "1",
            f"{PCI}/{NIC}/iommu_group/devices/{NIC}": "",
            "proc/cpuinfo": "vendor_id\t: GenuineIntel\nflags\t\t: fpu vme",
            "proc/self/status": "Name:\tcrag\nCapEff:\t000001ffffffffff",
            "proc/self/limits": "Max locked memory         8388608     8388608     bytes",
            "proc/sys/kernel/io_uring_disabled": 0, "proc/sys/net/ipv4/conf/all/arp_ignore": 1,
            "proc/net/route": ROUTES + "eno1\t00000000\t010200C0\t0003\t0\t0\t0\t00000000"})
        self.bind(NIC, "vfio-pci")
        self.reserve(0, 256)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(f"{text}\n")

    def bind(self, address, driver):
        link = self.root / PCI / address / "driver"
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(f"../../drivers/{driver}")

    def give_to_kernel(self, interface="ens1"):
        self.bind(NIC, "ice")
        self.write({f"{PCI}/{NIC}/net/{interface}/mtu": 1500})

    def reserve(self, *of_nodes, taken=0):
        pools = {f"{NODES}/node{node}": pages for node, pages in enumerate(of_nodes)}
        for place, pages in {**pools, "sys/kernel/mm": sum(of_nodes)}.items():
            pool = f"{place}/hugepages/hugepages-2048kB"
            self.write({f"{pool}/nr_hugepages": pages,
                        f"{pool}/free_hugepages": max(pages - taken, 0)})

    def check(self, *options):
        """What is not ok: the verdict and subject of each finding, and its words with its cure."""
        done = run(["crag", "check", "--root", self.root, "--config", self.settings, *options],
                   check=False)
        found = re.findall(r"^(WARN|FAIL) +(\w+) +(.*)\n +(cure: .*)", done.stdout, re.M)
        assert len(found) == len(re.findall("^(?:WARN|FAIL)", done.stdout, re.M)), done.stdout
        assert done.returncode == ("FAIL" in done.stdout), str(done)
        self.output = done.stdout
        return {f"{verdict} {subject}": "\n".join(words) for verdict, subject, *words in found}

    def only(self, finding, *options):
        found = self.check(*options)
        assert list(found) == [finding]
        return found[finding]

    def cure(self, finding):
        run(["sh", "-c", self.only(finding).partition("cure: ")[2]])


@pytest.fixture
def host(tmp_path):
    return MadeUp(tmp_path)


def test_a_host_that_is_ready_passes_every_check(host):
    assert not host.check()
    assert re.findall(r"^ok +(\w+)", host.output, re.M) == [
        "iommu", "binding", "arp", "mtu", "hugepages", "numa", "isolation", "memlock", "pinning"]


def test_hugepages_are_asked_for_on_the_nics_node_on_top_of_those_in_use(host):
    host.reserve(0, 300, taken=100)
    assert host.only("FAIL hugepages").endswith("--node 1 --reserve 712M")

    host.reserve(512, 0)
    assert host.only("FAIL numa").endswith("--node 1 --reserve 512M")


def test_free_hugepages_that_another_program_has_reserved_do_not_count(host):
    host.write({"sys/kernel/mm/hugepages/hugepages-2048kB/resv_hugepages": 1})

    assert "510 MiB are available" in host.only("FAIL hugepages", "--port", "net_null0")


def test_the_hugepages_of_a_running_daemon_count(host):
    host.reserve(0, 256, taken=256)
    host.write({"sys/class/net/crag0/mtu": 4200})

    assert not host.check()


def test_a_virtual_port_only_gains_from_hugepages(host):
    host.reserve(0, 0)

    assert "--pool-pages-min 2M:+256" in host.only(
        "WARN hugepages", "--port", "net_memif0", "--hugepages", "auto")
    assert not host.check("--hugepages", "off")


def test_the_last_line_counts_the_findings(host):
    host.give_to_kernel()
    host.check()

    assert host.output.endswith("\n1 failure to fix before cragd can start, 0 warnings\n")


def test_a_nic_that_the_kernel_holds(host):
    host.give_to_kernel()

    assert host.only("FAIL binding").endswith(f"cure: ip link set ens1 down && {BIND} {NIC}")


@pytest.mark.parametrize("port", [NIC, "ens1", "udp:ens1", "bond0"])
def test_a_connectx_must_have_its_own_roce_off(host, port):
    device = f"{PCI}/{NIC}/infiniband/mlx5_0/ports/1"
    host.bind(NIC, "mlx5_core")
    host.write({f"{device}/state": "4: ACTIVE", **{
        f"sys/class/net/{name}/{file}": text for name in ("ens1", "bond0")
        for file, text in (("flags", "0x1003"), ("mtu", 4200))}})
    (host.root / "sys/class/net/ens1/device").symlink_to(host.root / PCI / NIC)
    (host.root / "sys/class/net/bond0/lower_ens1").symlink_to("../ens1")
    assert not host.check("--port", port)

    host.write({f"{device}/gids/0": "fe80::1"})

    assert (f"cure: devlink dev param set pci/{NIC} name enable_roce value false cmode driverinit"
            f" && devlink dev reload pci/{NIC}") in host.only("FAIL roce", "--port", port)


def test_an_e810_needs_its_package(host):
    host.write({f"{PCI}/{NIC}/vendor": "0x8086", f"{PCI}/{NIC}/device": "0x1572"})
    assert not host.check()

    host.write({f"{PCI}/{NIC}/device": "0x159b", "lib/firmware/intel/ice/ddp/ice-1.3.30.0.pkg": ""})
    assert "/lib/firmware/intel/ice/ddp/ice.pkg" in host.only("FAIL firmware")

    host.write({"lib/firmware/updates/intel/ice/ddp/ice.pkg.zst": ""})
    assert not host.check()


@pytest.mark.parametrize("files", [
    {"proc/net/route": ROUTES + "ens1\t00000000\t010200C0\t0003\t0\t0\t0\t00000000"},
    {"proc/net/ipv6_route": f"{ZERO} 00 {ZERO} 00 {ZERO} 00000400 00000001 00000000 00000003 ens1"},
    {"sys/class/net/eno1/lower_bond0/lower_ens1": ""},
], ids=["ipv4", "ipv6", "beneath a bond"])
def test_the_nic_of_the_default_route_is_not_offered_for_binding(host, files):
    host.give_to_kernel()
    host.write(files)

    found = host.check()

    assert "ens1 carries the host's default route" in found["WARN route"]
    assert "--bind" not in host.output


def test_other_routes_raise_no_alarm(host):
    host.give_to_kernel()
    host.write({
        "proc/net/route": ROUTES + "ens1\t00000000\t00000000\t0001\t0\t0\t0\t00000080",
        "proc/net/ipv6_route":
            f"{ZERO} 01 {ZERO} 00 {ZERO} 00000400 00000001 00000000 00000001 ens1"})

    host.only("FAIL binding")


@pytest.mark.parametrize("files, cure", [
    ({}, "intel_iommu=on iommu=pt"),
    ({"proc/cmdline": "ro intel_iommu=on"}, "--firmware-setup"),
    ({"proc/cpuinfo": "flags\t\t: fpu hypervisor"}, "enable_unsafe_noiommu_mode")])
def test_without_an_iommu(host, files, cure):
    shutil.rmtree(host.root / PCI / NIC / "iommu_group")
    host.write(files)

    assert cure in host.only("FAIL iommu")
    host.bind(NIC, "mlx5_core")
    assert not host.check()


def test_a_nic_that_bypasses_the_iommu_needs_hugepages(host):
    host.write({f"{PCI}/{NIC}/iommu_group/name": "vfio-noiommu"})

    assert list(host.check("--hugepages=off")) == ["WARN iommu", "FAIL hugepages"]


def test_other_interfaces_must_not_answer_for_crag0(host):
    host.write({"proc/sys/net/ipv4/conf/all/arp_ignore": 0})

    assert "arp_ignore=1" in host.only("WARN arp")


def test_a_shared_iommu_group(host):
    host.write({f"{PCI}/{NIC}/iommu_group/devices/{SIBLING}": ""})
    host.bind(SIBLING, "ice")

    assert f"cure: {BIND} {SIBLING}" in host.only("FAIL iommu")


def test_a_device_that_is_absent_or_no_nic(host):
    assert f"no PCI device {SIBLING}" in host.only("FAIL binding", "--port", SIBLING)
    host.write({f"{PCI}/{NIC}/class": "0x010802"})
    assert "is not a NIC" in host.only("FAIL binding")


@pytest.mark.parametrize("cores, finding", [("1-2", "WARN numa"), ("8-9", "FAIL cores")])
def test_the_cure_for_wrong_cores_rewrites_the_file(host, cores, finding):
    host.write({f"{CPUS}/isolated": "1-2,6-7"})
    host.settings.write_text(host.settings.read_text().replace("6-7", cores))

    host.cure(finding)

    assert not host.check() and "CPU 6-7 is isolated" in host.output


def test_cores_that_are_not_isolated_matter_only_to_an_engine_that_spins(host):
    host.write({f"{CPUS}/isolated": "3,7"})

    assert re.search("on CPU 6,.*isolcpus=3,6-7", host.only("WARN isolation"), re.S)
    assert not host.check("--idle", "nap")


def test_each_device_needs_a_core(host):
    ports = ("--port", "net_null0,net_null1", "--cores", "7")

    assert "2 devices need a CPU each" in host.only("FAIL cores", *ports)
    assert not host.check(*ports, "--bond")


def test_memlock_for_a_user_without_capabilities(host):
    host.write({"proc/self/status": "CapEff:\t0000000000000000"})
    assert "only 8192 KiB" in host.only("WARN memlock")

    host.write({"proc/self/limits": "Max locked memory         unlimited  unlimited  bytes"})
    assert not host.check()


def test_io_uring_must_be_left_to_the_daemon(host):
    host.write({"proc/sys/kernel/io_uring_disabled": 1})
    assert not host.check()

    host.write({"proc/sys/kernel/io_uring_disabled": 2})
    assert "io_uring_disabled=1" in host.only("WARN pinning")
