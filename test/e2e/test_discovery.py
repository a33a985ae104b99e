# SPDX-License-Identifier: BSD-3-Clause
"""What middleware looks for under /dev/infiniband and /sys/class/infiniband, without privilege."""

import os
import re
from pathlib import Path
from signal import SIGCONT, SIGSTOP

import pytest

from bundles import build, public_folder
from lab import run
from probe import gid_index

NODE = Path("/dev/infiniband/crag")
CLASS = "/sys/class/infiniband"
PORT = f"{CLASS}/crag0/ports/1"
GID_ATTRS = f"{PORT}/gid_attrs"


@pytest.mark.parametrize("script", ["crag run", 'eval "$(crag env)";'], ids=["run", "env"])
def test_sysfs_tells_a_gids_version_and_interface(lab, script):
    files = f"{GID_ATTRS}/types/0 {GID_ATTRS}/ndevs/0"
    cat = lab.a.run(["env", "-u", "LD_PRELOAD", "sh", "-c", f"{script} cat {files}"], "nobody")

    assert cat.stdout == "RoCE v2\ncrag0\n"


@pytest.mark.parametrize("file", ["types/100", "types/4294967296", "ndevs/0x", "other"])
def test_sysfs_has_no_other_files(lab, file):
    assert "No such file" in lab.a.run(f"cat {GID_ATTRS}/{file}", check=False).stderr


def fields(text):
    return {name.strip(): value.strip()
            for name, value in re.findall(r"^(.+?): *\t*(.+)", text, re.M)}


@pytest.mark.parametrize("link", ["down", "up"])
def test_ibstat_and_ibstatus_agree_with_the_verbs(lab, link):
    lab.a.ip(f"link set crag0 {link}")
    stat, status, verbs = (fields(lab.a.run(program, "nobody").stdout)
                           for program in ("/usr/sbin/ibstat", "/usr/sbin/ibstatus",
                                           "ibv_devinfo -v"))
    # Linux has dropped the IPv6 address with the link.
    lab.a.ip("link set crag0 up", f"address replace {lab.a.address6}/64 dev crag0 nodad")

    state = "ACTIVE" if link == "up" else "DOWN"
    assert verbs["state"].startswith(f"PORT_{state}")
    assert stat["State"].upper() == status["state"].split()[1] == state
    assert stat["Link layer"] == status["link_layer"] == verbs["link_layer"] == "Ethernet"
    assert stat["Node GUID"] == "0x" + verbs["node_guid"].replace(":", "")
    assert stat["Firmware version"] == verbs["fw_ver"]
    assert stat["Capability mask"] == verbs["port_cap_flags"]
    assert status["phys state"][0] == verbs["phys_state"][-2]
    assert status["default gid"] == "0000:0000:0000:0000:0000:ffff:c000:0201"
    lanes, each = int(verbs["active_width"].split("X")[0]), float(verbs["active_speed"].split()[0])
    assert float(stat["Rate"]) == float(status["rate"].split()[0]) == lanes * each


def test_the_tree_can_be_listed_resolved_and_entered(lab):
    shell = lab.a.run(["bash", "-ec", f"""
        ls -la {CLASS} {PORT}/ >/dev/null
        echo {CLASS}/*
        ls {CLASS}/crag0/device/net
        test -r {CLASS}//crag0/node_guid
        grep -rl Ethernet {CLASS}/crag0/ports
        cd {PORT}
        cat pkeys/0"""], "nobody")

    assert shell.stderr == ""
    assert shell.stdout.split() == [f"{CLASS}/crag0", "crag0", f"{PORT}/link_layer", "0xffff"]


@pytest.mark.parametrize("options", ["-O0", "-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64"])
def test_the_calls_of_c_programs_find_it(lab, options):
    with public_folder() as folder:
        program = build(folder / "reader", f"""
            #include <glob.h>
            #include <limits.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <string.h>
            #include <sys/stat.h>
            int __xstat(int version, const char *path, struct stat *file);
            __asm__(".symver __xstat, __xstat@GLIBC_2.2.5");
            int main(void) {{
                char path[PATH_MAX], text[64];
                struct stat file;
                glob_t found;
                if (!realpath("{CLASS}/crag0/../..", path)) return 1;
                if (stat(strcat(path, "/numa_node"), &file)) return 2;
                if (__xstat(1, "{CLASS}/crag0/device", &file) || !S_ISDIR(file.st_mode)) return 3;
                if (glob("{CLASS}/*/ports/*/state", 0, NULL, &found)) return 4;
                fputs(found.gl_pathv[0], stdout);
                return !fgets(text, sizeof(text), fopen(found.gl_pathv[0], "r")) || puts(text) < 0;
            }}""", *options.split())

        assert lab.a.run([program], "nobody").stdout == f"{PORT}/state4: ACTIVE\n\n"


def test_the_tree_follows_the_addresses(lab):
    lab.a.ip("address add 198.51.100.7/24 dev crag0")
    index = gid_index(lab.a, "198.51.100.7")
    read = f"cat {PORT}/gids/{index} {GID_ATTRS}/types/{index}"
    assert lab.a.run(read).stdout == "0000:0000:0000:0000:0000:ffff:c633:6407\nRoCE v2\n"

    lab.a.ip("address delete 198.51.100.7/24 dev crag0")

    # A link-local address that was still tentative may take the index.
    assert "c633:6407" not in lab.a.run(f"cat {PORT}/gids/{index}").stdout
    assert lab.a.run(f"cat {PORT}/gids/100").stdout == ":".join(["0000"] * 8) + "\n"


def test_a_container_with_only_the_socket_can_read_the_files(lab, tmp_path):
    (tmp_path / "socket").touch()

    shell = lab.a.run(["unshare", "--mount", "sh", "-ec", f"""
        mount --bind {lab.a.socket} {tmp_path}/socket
        CRAG_SOCKET={tmp_path}/socket cat {GID_ATTRS}/types/0 {GID_ATTRS}/ndevs/0"""])

    assert shell.stdout == "RoCE v2\ncrag0\n"


@pytest.mark.lab(link="veth")
@pytest.mark.parametrize("signal", ["TERM", "KILL"])
def test_the_device_leaves_sysfs_with_its_daemon(lab, signal):
    tree = Path(f"{lab.a.socket}.sysfs")

    lab.a.stop_daemon(signal)
    assert tree.exists() == (signal == "KILL")
    assert "No such file" in lab.a.run(f"cat {PORT}/state", check=False).stderr

    lab.a.start_daemon()
    assert lab.a.run(f"cat {PORT}/link_layer").stdout == "Ethernet\n"


def test_other_files_open_as_ever_and_other_preloads_stay(prefix, tmp_path):
    shell = run(["env", "LD_PRELOAD=libm.so.6", "crag", "run", "sh", "-c",
                 f"umask 027; printenv LD_PRELOAD >{tmp_path}/made"])

    assert shell.stderr == ""
    assert (tmp_path / "made").read_text() == f"{prefix}/lib/crag/libcrag-sysfs.so:libm.so.6\n"
    assert (tmp_path / "made").stat().st_mode & 0o777 == 0o640


def test_the_node_is_there_for_a_program_and_not_in_dev(lab):
    lab.a.run(f"test -c {NODE} -a -r {NODE} -a -w {NODE}", "nobody")

    assert not NODE.exists()


@pytest.mark.lab(link="veth", ports=2)
def test_sysfs_answers_for_every_device(lab):
    assert lab.a.run(f"cat {GID_ATTRS.replace('crag0', 'crag1')}/ndevs/0").stdout == "crag1\n"
    assert lab.a.run(f"ls {CLASS}").stdout == "crag0\ncrag1\n"


@pytest.mark.slow
def test_a_stopped_daemon_holds_up_no_reader_for_long(lab):
    daemon = lab.a.status()["pid"]
    os.kill(daemon, SIGSTOP)
    try:
        assert "No such file" in lab.a.run(f"cat {PORT}/state", check=False).stderr
    finally:
        os.kill(daemon, SIGCONT)


def test_no_tree_is_made_where_another_user_could_swap_it(tmp_path):
    tmp_path.chmod(0o777)

    shell = run(["unshare", "--net", "--mount", "bash", "-euc", f"""
        export CRAG_SOCKET=$PWD/socket RUNTIME_DIRECTORY=$PWD
        cragd --no-pci --no-huge -m 256 --vdev net_ring0 -- --config /dev/null --idle sleep &
        trap 'kill $!; wait' EXIT
        until crag stats &>/dev/null; do kill -0 $!; sleep 0.05; done
        test ! -e socket.sysfs
        crag run cat {PORT}/link_layer"""], cwd=tmp_path)

    assert shell.stdout.endswith("Ethernet\n")
    assert "put the socket in a folder that is the daemon's own" in shell.stderr
