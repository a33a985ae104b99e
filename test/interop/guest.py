# SPDX-License-Identifier: BSD-3-Clause
"""A Linux guest with Soft-RoCE on the lab's bridge. It boots once and runs many programs."""

import json
import shlex
import signal
import socket
from pathlib import Path

from lab import BUILD, ON_SWITCH, TIMEOUT, Host, Process, run, words

HERE = Path(__file__).resolve().parent
MTU = 4200
LIFETIME = 1800
IPV4_GID, IPV6_GID = 1, 2
DPDK_NICS = ("virtio-net-pci", "e1000e")
# It comes last, in a slot from which it can be unplugged. Its daemon resets it at SIGUSR1.
HOT_NIC = "vmxnet3"
# QEMU translates code anew for each address at which it finds it, so it pays to load the libraries
# at the same address in every process. Nor need the kernel clear all that it allocates.
QUICKLY = ("--append", "norandmaps init_on_alloc=0")
# DPDK loads every driver that it finds, which takes ten seconds under emulation.
FEW_DRIVERS = """
    for folder in /usr/lib/*/dpdk/pmds-*; do
        few=$(mktemp -d)
        cp -a "$folder"/librte_{bus_{pci,vdev},mempool_{ring,stack}}.so* \
            "$folder"/librte_net_{bond,e1000,virtio,vmxnet3}.so* "$few"
        mount --bind "$few" "$folder"
    done"""


class Job:
    """A program in the guest, with as much of lab.Process as the tests need."""

    def __init__(self, guest, stem, command):
        self.guest, self.stem, self.command = guest, stem, command
        # Renamed into place, so that the guest never reads half of it.
        stem.write_text(f"echo $$ >{stem}.pid; exec {shlex.join(words(command))}\n")
        stem.rename(stem.with_suffix(".sh"))

    def _read(self, suffix):
        file = self.stem.with_suffix(suffix)
        return file.read_text(errors="replace") if file.exists() else ""

    @property
    def stdout(self):
        return self._read(".out")

    @property
    def returncode(self):
        status = self._read(".status")
        return int(status) if status.endswith("\n") else None

    def __str__(self):
        return f"in the guest, {self.command}: status {self.returncode}\n{self.stdout[-4000:]}"

    def wait(self, timeout=TIMEOUT, check=True):
        self.guest.qemu.wait_until(lambda: self.returncode is not None, f"finishing {self.command}",
                                   timeout)
        if check and self.returncode:
            raise ChildProcessError(str(self))
        return self

    def signal(self, name):
        """Returns the job that sends it."""
        self.guest.qemu.wait_until(lambda: self._read(".pid"), f"starting {self.command}")
        return self.guest.start(["kill", f"-{name}", self._read(".pid").strip()])

    def kill(self):
        if self.returncode is None and self.guest.qemu.returncode is None:
            self.signal("TERM")
            self.wait(check=False)

    def wait_for_output(self, text, timeout=TIMEOUT):
        self.guest.qemu.wait_until(lambda: self.returncode is not None or text in self.stdout,
                                   f"{self.command} printing {text!r}", timeout)
        if text not in self.stdout:
            raise ChildProcessError(f"ended before printing {text!r}: {self}")

    def wait_for_port(self, port):
        listens = f"grep -q ':{port:04X} [0:]* 0A' /proc/$(<{self.stem}.pid)/net/tcp{{,6}}"
        self.guest.start(["bash", "-c", f"until {listens}; do sleep 0.1; done"]).wait()


class Guest:
    """Guests that are up together differ in `number`, which adds ten to their addresses."""

    def __init__(self, lab, folder, dpdk_nics=(), number=0, options=QUICKLY):
        self.base = 100 + 10 * number
        self.address, self.address6 = f"192.0.2.{self.base}", f"2001:db8::{self.base}"
        self.lab, self.folder, self.jobs, self.dpdk_nics = lab, folder, 0, dpdk_nics
        self.taps = [f"guest{10 * number + n}" for n in range(1 + len(dpdk_nics))]
        self.crag_hosts = {}
        for tap in self.taps:
            run([*ON_SWITCH, "ip", "tuntap", "add", tap, "mode", "tap"])
            run([*ON_SWITCH, "ip", "link", "set", tap, "mtu", MTU, "master", "br0", "up"])
        for_dpdk = [word for tap, nic in zip(self.taps[1:], dpdk_nics)
                    for word in ("--dpdk-tap", tap, "--dpdk-nic", nic, "--memory", 2048)]
        if HOT_NIC in dpdk_nics:
            for_dpdk += ["--monitor", folder / "monitor"]
        self.qemu = Process([
            *ON_SWITCH, HERE / "softroce-guest", "--tap", self.taps[0], "--mtu", MTU, *for_dpdk,
            "--ip", f"{self.address}/24", "--ip", f"{self.address6}/64", "--share", folder,
            "--timeout", LIFETIME, *options, HERE / "run-jobs", folder])

    def crag_host(self, nic=DPDK_NICS[0], own_namespace=True, idle="sleep"):
        """cragd on one of the guest's `dpdk_nics`. The first call for a NIC starts it."""
        if nic not in self.crag_hosts:
            self.crag_hosts[nic] = CragHost(self, self.dpdk_nics.index(nic), own_namespace, idle)
        return self.crag_hosts[nic]

    def start(self, command, user=None):
        assert user is None, "the guest runs everything as root"
        self.jobs += 1
        return Job(self, self.folder / str(self.jobs), command)

    def unplug(self):
        """Asks for HOT_NIC back, as a hypervisor does. The guest's kernel then has to let it go."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(TIMEOUT)
            monitor.connect(str(self.folder / "monitor"))
            monitor.sendall(b"device_del hot\n")
            heard = b""
            while heard.count(b"(qemu)") < 2:
                heard += monitor.recv(4096) or b"(qemu)"

    def stop(self):
        self.qemu.signal(signal.SIGTERM)
        self.qemu.wait(check=False)
        for tap in self.taps:
            run([*ON_SWITCH, "ip", "link", "delete", tap], check=False)


class CragHost(Host):
    """
    A host like the lab's, at 192.0.2.101, .102, ..., whose daemon runs in the guest on a PCI NIC.
    In a network namespace of its own it can talk to the guest's rxe0 over the wire; without, its
    programs see both devices.
    """

    def __init__(self, guest, index, own_namespace, idle):
        super().__init__(f"pci{index}", guest.base + 1 + index)
        self.guest = guest
        self.inside = ["ip", "netns", "exec", self.name] if own_namespace else []
        self.file = guest.folder / f"{self.name}.conf"
        self.file.write_text(f"mtu = {MTU}\n")
        cragd = f"cragd -a $pci -- --config {self.file} --idle {idle} --allow all --qos --pause rx"
        if guest.dpdk_nics[index] == HOT_NIC:
            cragd = f"env LD_PRELOAD={shlex.quote(f'{BUILD}/test/nic/libnic-events.so')} {cragd}"
        self.daemon = guest.start(["bash", "-ec", f"""
            {FEW_DRIVERS}
            read -ra all <<<"$DPDK_PCI"
            pci=${{all[{index}]}} && cd /sys/bus/pci/devices/$pci
            echo vfio-pci >driver_override
            [[ ! -e driver ]] || echo $pci >driver/unbind
            echo $pci >/sys/bus/pci/drivers_probe
            {f"ip netns add {self.name}" if own_namespace else ""}
            exec {shlex.join(self.inside)} {cragd}"""])
        self.daemon.wait_for_output("crag0 is active", 180)
        self.ip("link set lo up", f"address add {self.address}/24 dev crag0",
                f"address add {self.address6}/64 dev crag0 nodad")

    def ip(self, *commands):
        batch = shlex.quote("\n".join(commands))
        self.guest.start([*self.inside, "bash", "-c", f"ip -batch - <<<{batch}"]).wait()

    def start(self, command, user=None):
        self.processes.append(
            self.guest.start([*self.inside, "crag", "run", "--", *words(command)], user))
        return self.processes[-1]

    def _report(self, name):
        return json.loads(self.run(["crag", name, "--json"], check=False).stdout)

    def log(self):
        return self.daemon.stdout


def fetch_kernel():
    """The first boot downloads a kernel, which cannot be done from within the lab."""
    run([HERE / "softroce-guest", "--fetch"], timeout=LIFETIME)
