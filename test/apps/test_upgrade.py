# SPDX-License-Identifier: BSD-3-Clause
"""
An MPI job and a Ceph cluster run through restarts, and through an upgrade of the package.

CRAG_PACKAGES may name a folder with an old.deb and a new.deb, which are then not built.
"""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from ceph_cluster import Cluster
from lab import ROOT, Host, Hosts, Process, run, words
from mpi import OVER_LIBFABRIC, OVER_UCX, mpirun
from restarts import restart

pytestmark = pytest.mark.soak

BUILD_TIMEOUT = 1200
OLD_VERSION = "0.0.1"
ROUND = "a round is right"


def build(folder, name, flags, version=None):
    source = folder / name
    shutil.copytree(ROOT, source, symlinks=True,
                    ignore=lambda at, _: ["build", ".git"] if Path(at) == ROOT else [])
    if version:
        run(["sed", "-i", f"1s/(.*)/({version})/", source / "debian/changelog"])
        run(["sed", "-i", f"2s/'.*'/'{version}'/", source / "meson.build"])
    built = run(["env", "DEB_BUILD_OPTIONS=noautodbgsym", f"DEB_CFLAGS_APPEND={flags}",
                 source / "dev", "package"], BUILD_TIMEOUT)
    shutil.copy(source / built.stdout.splitlines()[-1], folder / f"{name}.deb")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The old one is optimised less, so that no function or variable keeps its place."""
    if "CRAG_PACKAGES" in os.environ:
        return Path(os.environ["CRAG_PACKAGES"])
    folder = tmp_path_factory.mktemp("packages")
    build(folder, "old", "-g0 -O1", OLD_VERSION)
    build(folder, "new", "-g0")
    return folder


class PackagedHost(Host):
    def __init__(self, system, name, number):
        super().__init__(name, number)
        self.enter = [*system.enter, "crag-lab", "exec", name]

    def start(self, command, user=None):
        assert user is None
        self.processes.append(Process([*self.enter, *words(command)]))
        return self.processes[-1]

    def _report(self, name):
        return json.loads(self.run(["crag", name, "--json"]).stdout)


class System(Hosts):
    """A copy of this system with the old package and its lab. The unit seems to be active."""

    def __init__(self, holder):
        self.enter = ["nsenter", "--mount", "--target", holder.pid, "env", "-u", "CRAG_LAB",
                      "PATH=/usr/sbin:/usr/bin:/sbin:/bin"]
        self.hosts = [PackagedHost(self, name, number) for number, name in enumerate("ab", 1)]

    def run(self, *command, check=True):
        return run([*self.enter, *command], BUILD_TIMEOUT, check)

    def install(self, host, package):
        """The hosts share their files, but each has a daemon."""
        return self.run("ip", "netns", "exec", f"crag-{host.name}", "dpkg", "--install", package)


@pytest.fixture
def system(request, no_lab, packages, tmp_path):
    for package in packages.glob("*.deb"):
        shutil.copy(package, tmp_path)
    with Process([ROOT / "test/e2e/installed", tmp_path, ROOT, f"""
            dpkg --install old.deb
            echo 'echo active' >>/usr/bin/systemctl
            echo ready
            exec sleep {BUILD_TIMEOUT}"""]) as holder:
        holder.wait_for_output("ready\n")
        system = System(holder)
        try:
            system.run("crag-lab", "up", "--link", request.param, "--", "--idle", "sleep")
            yield system
        finally:
            system.end_programs()
            for host in system.hosts:
                print(system.run("crag-lab", "log", host.name, check=False).stdout)
            system.run("crag-lab", "down")


def connections(host):
    return {(client["pid"], qp["qpn"], qp["peer_qpn"]) for client in host.status()["clients"]
            for qp in client["qps"] if qp["type"] == "RC" and qp["state"] == "RTS" and
            qp["peer"] != host.address}


def goes_on(load, rounds=2):
    before = load.stdout.count(ROUND)
    load.wait_until(lambda: load.stdout.count(ROUND) >= before + rounds, "more rounds", 180)


@contextmanager
def keeping_connections(system, load):
    """Ceph would hide a connection's loss by making another."""
    before = [connections(host) for host in system.hosts]
    yield
    goes_on(load)
    for host, old in zip(system.hosts, before):
        assert old and old <= connections(host)


def restart_and_upgrade(system, load, package):
    new_version = run(["dpkg-deb", "--field", package, "Version"]).stdout.strip()
    goes_on(load, 3)
    for host in system.hosts:
        with keeping_connections(system, load):
            print(f"a restart of {host.name} paused for {restart(host)} ms")
    for host in system.hosts:
        assert host.status()["version"] != new_version
        with keeping_connections(system, load):
            said = system.install(host, package).stdout
        print(said)
        assert re.search(f"kept every connection: .* cragd {re.escape(new_version)}\n", said)
        assert host.status()["version"] == new_version


@pytest.mark.parametrize("system, over", [("veth", OVER_UCX), ("shared,udp", OVER_LIBFABRIC)],
                         indirect=["system"], ids=["ucx", "libfabric"])
def test_an_mpi_job(system, over, prefix, tmp_path):
    with mpirun([f"crag-lab exec {host.name}" for host in system.hosts]) as start:
        job = system.a.start(f"{start} {over} {prefix}/bin/mpi-check {tmp_path}/enough")

        restart_and_upgrade(system, job, tmp_path / "new.deb")

        (tmp_path / "enough").touch()
        assert job.wait().stdout.count("of 2: all correct") == 2


@pytest.mark.parametrize("system", ["veth"], indirect=True)
def test_a_ceph_cluster(system, tmp_path):
    cluster = Cluster(system, tmp_path)
    shutil.copy(ROOT / "test/apps/ceph_load.py", tmp_path)
    load = system.b.start(f"{cluster.inside} python3 ceph_load.py objects enough")

    restart_and_upgrade(system, load, tmp_path / "new.deb")

    (tmp_path / "enough").touch()
    load.wait()
    cluster.on(system.b, "rados -p objects stat load4096")


@pytest.mark.parametrize("system", ["memif"], indirect=True)
def test_a_refusal_does_not_fail_the_upgrade(system, tmp_path):
    before = system.a.status()

    said = system.install(system.a, tmp_path / "new.deb").stderr

    assert "cannot pass to another process" in said and "is installed, but" in said
    assert system.a.status()["pid"] == before["pid"]
    assert "install ok installed" in system.run("dpkg", "--status", "crag").stdout
