# SPDX-License-Identifier: BSD-3-Clause
"""cragd with nothing but its file."""

import json
import os
import select
import signal
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab import ROOT, Process, hugepages, run

RELEASED = Path(__file__).parent / "released"
CPU = max(os.sched_getaffinity(0))


@contextmanager
def daemon(folder, text):
    """Yields once it has told the service manager that it is ready."""
    (folder / "crag.conf").write_text(f"socket = {folder}/sock\n{text}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        (folder / "manager").unlink(missing_ok=True)
        manager.bind(f"{folder}/manager")
        with Process(["unshare", "--net", "cragd", "--no-pci", "--config", folder / "crag.conf"],
                     env={**os.environ, "NOTIFY_SOCKET": f"{folder}/manager"}) as process:
            process.wait_until(lambda: select.select([manager], [], [], 0)[0], "being ready")
            assert manager.recv(99) == b"READY=1"
            yield process
            process.signal(signal.SIGTERM)
            process.wait()


def status(folder):
    return json.loads(run(["env", f"CRAG_SOCKET={folder}/sock", "crag", "status", "--json"],
                          check=False).stdout)


@pytest.mark.alone
@pytest.mark.slow
def test_the_file_chooses_port_cores_hugepages_and_addresses(tmp_path):
    with hugepages(64), daemon(tmp_path, f"""
            port = net_null0,no-rx=1
            cores = {CPU}
            hugepages = 128MiB
            address = 192.0.2.7/24, 2001:db8::7/64""") as process:
        shown = status(tmp_path)
        cpus = os.sched_getaffinity(process.pid)
        maps = Path(f"/proc/{process.pid}/maps").read_text()

    assert shown["port"]["driver"] == "net_null" and cpus == {CPU}
    assert maps.count("memfd:seg_") >= 64
    assert {"192.0.2.7", "2001:db8::7"} <= {gid["address"] for gid in shown["gids"]}


def test_a_port_without_a_mac_keeps_its_guid_across_restarts(tmp_path):
    guids = []
    for arguments in "id=1", "id=1,bsize=8192", "id=2":
        with daemon(tmp_path, f"port = net_memif0,role=server,socket={tmp_path}/m,{arguments}"):
            guids.append(status(tmp_path)["guid"])

    assert guids[0] == guids[1] != guids[2]


def test_readiness_reaches_a_manager_on_an_abstract_socket(tmp_path):
    """Abstract names belong to a network namespace, so the manager runs in the daemon's."""
    manager = f"""if True:
        import socket, subprocess
        manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        manager.bind("\\0manager")
        manager.settimeout(20)
        daemon = subprocess.Popen(["cragd", "--no-pci", "--config", "/dev/null", "--socket",
                                   "{tmp_path}/sock", "--port", "net_null0,no-rx=1"])
        try:
            print(manager.recv(99).decode())
        finally:
            daemon.terminate()
            daemon.wait()"""

    heard = run(["unshare", "--net", sys.executable, "-c", manager],
                env={**os.environ, "NOTIFY_SOCKET": "@manager"})

    assert heard.stdout == "READY=1\n"


def test_the_long_sample_runs(tmp_path):
    with daemon(tmp_path, "port = net_null0,no-rx=1\n" + (ROOT / "config/crag.conf").read_text()):
        assert status(tmp_path)["port"]["link_mtu"] == 4200


@pytest.mark.parametrize("options, words", [
    ("--cores 1023", "there is no CPU 1023 online"),
    ("--hugepages 512G", "hugepages asks for 524288 MiB"),
    ("--address '192.0.2.1/24 dev crag1'", "192.0.2.1 is for crag1")])
def test_what_the_host_lacks_is_named(options, words):
    refused = run(f"unshare --net cragd --no-pci --config /dev/null --port net_null0 {options}",
                  check=False)

    assert refused.returncode == 1 and words in refused.stderr


@pytest.mark.parametrize("ports, cure", [
    ("--port net_null0", "add a port"), ("--port net_null0 --port net_null1 --bond", "bond off")])
def test_the_check_finds_an_address_for_no_device(ports, cure):
    refused = run(f"cragd --check-config --config /dev/null {ports} "
                  "--address '192.0.2.1/24 dev crag1'", check=False)

    assert refused.returncode == 2
    assert "192.0.2.1 is for crag1" in refused.stderr and cure in refused.stderr


@pytest.mark.parametrize("options, allowed, unchecked", [
    ("--allow all", "all", ""), ("--allow=root", "root", ""),
    ("--no-pci --allow all", "all", "--no-pci"), ("--allow 3b:00.0", "none", "--allow"),
    ("--allow device --", "none", "--allow"), ("--mut 4200", "none", "--mut")])
def test_options_are_told_from_the_eals(options, allowed, unchecked):
    checked = run(f"cragd {options} --check-config --config /dev/null")

    assert f"allow = {allowed}\n" in checked.stdout
    assert (f'"{unchecked}" on are EAL options' if unchecked else "") in checked.stderr
    assert ("EAL" in checked.stderr) == bool(unchecked)


def test_a_list_that_a_semicolon_cuts_short_is_reported(tmp_path):
    (tmp_path / "crag.conf").write_text("quota = qps=10; cqs=20\n")

    checked = run(["cragd", "--check-config", "--config", tmp_path / "crag.conf"])

    assert 'crag.conf:1: "cqs=20" is ignored, because ; begins a comment' in checked.stderr


@pytest.mark.parametrize("release", ["0.1", "0.1-bond"])
def test_a_file_of_a_release_means_what_it_did(release):
    """Never change these files. Keys of later releases may be printed between the old ones."""
    file = RELEASED / f"{release}.conf"
    printed = iter(run(["cragd", "--check-config", "--config", file]).stdout.splitlines())

    for line in file.with_suffix(".meaning").read_text().splitlines():
        assert line in printed
