# SPDX-License-Identifier: BSD-3-Clause
"""A Linux guest with Soft-RoCE on the lab's bridge. It boots once and runs many programs."""

import os
import shlex
import signal
from pathlib import Path

from lab import ON_SWITCH, TIMEOUT, Process, run, words

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "softroce-guest"
TAP = "guest0"
MTU = 4200
LIFETIME = 600
IPV4_GID, IPV6_GID = 1, 2


class Job:
    """A program in the guest, with as much of lab.Process as the tests need."""

    def __init__(self, guest, stem, command):
        self.guest, self.stem, self.command = guest, stem, command
        # Renamed into place, so that the guest never reads half of it.
        stem.write_text(f"exec {shlex.join(words(command))}\n")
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

    def wait_for_port(self, port):
        listens = f"grep -q ':{port:04X} [0:]* 0A' /proc/net/tcp /proc/net/tcp6"
        self.guest.start(["bash", "-c", f"until {listens}; do sleep 0.1; done"]).wait()


class Guest:
    address = "192.0.2.100"
    address6 = "2001:db8::100"

    def __init__(self, lab, folder):
        self.lab, self.folder, self.jobs = lab, folder, 0
        run([*ON_SWITCH, "ip", "tuntap", "add", TAP, "mode", "tap"])
        run([*ON_SWITCH, "ip", "link", "set", TAP, "mtu", MTU, "master", "br0", "up"])
        self.qemu = Process([
            *ON_SWITCH, HERE / "softroce-guest", "--tap", TAP, "--mtu", MTU,
            "--ip", f"{self.address}/24", "--ip", f"{self.address6}/64", "--share", folder,
            "--timeout", LIFETIME, HERE / "run-jobs", folder])

    def start(self, command, user=None):
        assert user is None, "the guest runs everything as root"
        self.jobs += 1
        return Job(self, self.folder / str(self.jobs), command)

    def stop(self):
        self.qemu.signal(signal.SIGTERM)
        self.qemu.wait(check=False)


def fetch_kernel():
    """The first boot downloads a kernel, which cannot be done from within the lab."""
    if not any(CACHE.glob("initramfs-*")):
        run([HERE / "softroce-guest", "true"], timeout=LIFETIME)
