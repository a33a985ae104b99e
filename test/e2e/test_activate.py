# SPDX-License-Identifier: BSD-3-Clause
"""`crag activate`, in a mount namespace that has its own copy of /etc."""

import shutil
from pathlib import Path

import pytest

from bundles import DEVICES, RPATH, build, bundle, copy, public_folder, system_folder
from lab import run

PRIVATE_ETC = """
    mount -t tmpfs tmpfs layers
    mkdir layers/{upper,work}
    mount -t overlay overlay /etc -o lowerdir=/etc,upperdir=layers/upper,workdir=layers/work
    mount -t tmpfs tmpfs /var/cache/ldconfig
    as_nobody() { setpriv --reuid nobody --regid nogroup --clear-groups env -i "$@"; }
    """
COUNT_DEVICES = """import ctypes
count = ctypes.c_int()
ctypes.CDLL("libibverbs.so.1").ibv_get_device_list(ctypes.byref(count))
print(count.value)"""


@pytest.fixture
def folder():
    with public_folder() as made:
        (made / "layers").mkdir()
        yield made


def script(folder, text, host=None, check=True):
    network = ["ip", "netns", "exec", host.namespace] if host else ["unshare", "--net"]
    return run([*network, "unshare", "--mount", "bash", "-euc", PRIVATE_ETC + text], cwd=folder,
               check=check)


def test_every_program_sees_the_device_until_it_is_undone(lab, folder):
    capable = copy(Path(shutil.which("ibv_devinfo")), folder / "capable")
    run(["setcap", "cap_net_raw+ep", capable])
    libraries = bundle(folder)
    build(folder / "bundled", DEVICES, *libraries, RPATH)
    build(folder / "plugin.so", DEVICES, "-shared", "-fPIC", *libraries, RPATH)
    build(folder / "late", """
        #include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("plugin.so", RTLD_NOW), "main"))(); }
        """, RPATH)
    programs = "/usr/bin/ibv_devinfo ./capable ./bundled ./late /usr/sbin/ibstat /usr/sbin/ibstatus"

    ran = script(folder, f"""
        count() {{
            for program in {programs}; do as_nobody $program 2>&1 | grep -m1 -c crag0 || :; done
        }}
        count >before
        crag activate
        count >during
        as_nobody "$(command -v crag)" run ./capable >/dev/null
        crag deactivate
        count >after""", lab.a)

    assert [(folder / name).read_text().split() for name in ("before", "during", "after")] == [
        [seen] * 6 for seen in "010"]
    assert ran.stderr == ""


@pytest.mark.parametrize("preloaded", [None, "libm.so.6", "libm.so.6 libdl.so.2\n",
                                       "# /old/libcrag-sysfs.so\nlibm.so.6\n"])
def test_deactivate_leaves_etc_as_it_was(folder, preloaded):
    ran = script(folder, f"""
        {f"printf '{preloaded}' >/etc/ld.so.preload" if preloaded else ""}
        ldconfig -X
        state() {{ ldconfig -p; grep -rs '' /etc/ld.so.conf* /etc/ld.so.preload*; ls /etc; }}
        state >before || :
        crag activate
        crag activate
        grep -c '^/.*libcrag' /etc/ld.so.preload
        grep -c libm.so /proc/self/maps || :
        crag deactivate
        crag deactivate
        state >after || :""")

    assert (folder / "after").read_text() == (folder / "before").read_text()
    entries, others = ran.stdout.splitlines()[-2:]
    assert (entries, others != "0") == ("1", bool(preloaded))


def test_without_a_daemon_only_crag_run_complains(folder):
    build(folder / "devices", DEVICES, "-libverbs", "-lrdmacm")

    ran = script(folder, """
        crag activate >/dev/null
        ldd ./devices | grep -c /lib/crag/libibverbs
        as_nobody ./devices
        crag run ./devices 2>asked""")

    assert (ran.stdout, ran.stderr) == ("1\n" + "none none\n" * 2, "")
    assert "no daemon listens" in (folder / "asked").read_text()


@pytest.mark.parametrize("start", ["crag activate;", "crag run"], ids=["activated", "under-run"])
def test_the_daemon_keeps_the_systems_verbs_and_sysfs(folder, start):
    script(folder, f"""
        export CRAG_SOCKET=$PWD/socket RUNTIME_DIRECTORY=$PWD
        {start} cragd --no-pci --no-huge -m 256 --vdev net_ring0 -- --config /dev/null \\
            --idle sleep &
        trap 'kill -KILL $!; wait' EXIT
        until crag stats &>/dev/null; do kill -0 $!; sleep 0.05; done
        cat /proc/$!/maps >maps
        timeout 30 crag run ls /sys/class/infiniband >class
        kill $!
        wait $!
        trap - EXIT""")

    assert (folder / "class").read_text() == "crag0\n"
    maps = (folder / "maps").read_text()
    assert "libmlx5.so" in maps and "/libibverbs.so.1." in maps
    assert "/crag/libibverbs" not in maps


@pytest.mark.parametrize("flaw, cause", [
    ("chown nobody copy/lib", "other than root can change"),
    ("chmod o+w copy/lib/crag/librdmacm.so.1", "other than root can change"),
    ("chmod o-x copy", "not every user can read"),
])
def test_an_installation_that_is_not_safe_for_all_is_refused(prefix, folder, flaw, cause):
    ran = script(folder, f"""
        mkdir -p copy/{{bin,lib}}
        cp -a {prefix}/bin/crag copy/bin
        cp -a {prefix}/lib/crag copy/lib
        {flaw}
        ! copy/bin/crag activate
        ls layers/upper""")

    assert cause in ran.stderr
    assert ran.stdout == ""


def test_an_ordinary_user_is_told_to_be_root(folder):
    ran = script(folder, 'as_nobody "$(command -v crag)" activate', check=False)

    assert ran.returncode == 1 and "run it as root" in ran.stderr


def test_the_systems_folder_on_the_library_path_hides_nothing(lab, folder):
    ran = script(folder, f"""
        crag activate >/dev/null
        as_nobody LD_LIBRARY_PATH=/opt:{system_folder()}/ /usr/bin/python3 -c '{COUNT_DEVICES}'
        """, lab.a)

    assert ran.stdout == "1\n"
