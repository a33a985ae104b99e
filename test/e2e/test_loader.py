# SPDX-License-Identifier: BSD-3-Clause
"""Under `crag run` a program gets Crag's libraries, wherever and however it looks for its own."""

import shutil
from pathlib import Path

import pytest

from bundles import DEVICES, RPATH, RUNPATH, build, bundle, copy, public_folder, system_folder
from lab import run

FOUND = "crag0 crag0\n"
PLUGIN = ("-shared", "-fPIC")
CALL_EACH = "import ctypes, sys; [ctypes.CDLL(name).main() for name in sys.argv[1:]]"
WITHOUT_AUDIT = ["env", "-u", "LD_AUDIT", "-u", "LD_PRELOAD"]


@pytest.fixture
def folder():
    with public_folder() as made:
        yield made


@pytest.mark.parametrize("path, renamed", [(RPATH, False), (RPATH, True), (RUNPATH, True)],
                         ids=["rpath", "renamed", "renamed-runpath"])
def test_a_program_with_its_own_copy(lab, folder, path, renamed):
    program = build(folder / "devices", DEVICES, *bundle(folder, renamed), path)

    assert "crag0" not in lab.a.run([*WITHOUT_AUDIT, program]).stdout
    assert lab.a.run([program], "nobody").stdout == FOUND


def test_a_launcher_need_not_pass_on_the_audit_library(lab, folder):
    program = build(folder / "devices", DEVICES, *bundle(folder), RPATH)

    assert lab.a.run(["env", "-u", "LD_AUDIT", program], "nobody").stdout == FOUND


@pytest.mark.parametrize("order", [1, -1], ids=["plain-first", "renamed-first"])
def test_two_plugins_with_different_copies(lab, folder, order):
    plugins = [build(folder / "plain.so", DEVICES, *PLUGIN, "-libverbs", "-lrdmacm"),
               build(folder / "wheel.so", DEVICES, *PLUGIN, *bundle(folder, True), RPATH)]

    python = lab.a.run(["/usr/bin/python3", "-c", CALL_EACH, *plugins[::order]], "nobody")

    assert python.stdout == FOUND * 2


def test_dlopen_by_any_path(lab, folder):
    wheel = copy(system_folder() / "libibverbs.so.1", folder / "libibverbs-0123abcd.so.1.14")
    other = build(folder / "libibverbs-helper.so", "int own(void) { return 7; }", *PLUGIN)
    script = f"""if True:
        import ctypes, sys
        for name in sys.argv[1:]:
            count = ctypes.c_int()
            ctypes.CDLL(name).ibv_get_device_list(ctypes.byref(count))
            print(count.value)
        print(ctypes.CDLL("{other}").own())"""
    system = system_folder() / "libibverbs.so.1"

    for names in [wheel, system], [system, wheel]:
        assert lab.a.run(["/usr/bin/python3", "-c", script, *names]).stdout == "1\n1\n7\n"


def test_a_renamed_program_carries_checked_traffic(lab, folder):
    rping = copy(Path(shutil.which("rping")), folder / "rping", renamed=True)
    server = lab.a.start(f"{rping} -s -V -C 5 -a {lab.a.address}", "nobody")
    server.wait_until(lambda: "listening" in str(lab.a.status()["cm_ids"]), "listening")

    with lab.b.counting() as grown:
        lab.b.run(f"{rping} -c -V -C 5 -a {lab.a.address}", "nobody")

    assert grown["rx_read_requests"] == 5


def test_a_vendors_library_gets_the_private_symbols_of_its_own_release(lab, folder):
    (folder / "map").write_text("IBVERBS_1.1 { ibv_get_device_list; };\n"
                                "IBVERBS_PRIVATE_59 { verbs_register_driver_59; };\n")
    verbs = build(folder / "libibverbs.so.1", """
        const char *mark = "RDMAV_FORK_SAFE";
        void *ibv_get_device_list(int *count) { return 0; }
        int verbs_register_driver_59(void) { return 59; }
        """, *PLUGIN, f"-Wl,-soname,libibverbs.so.1,--version-script,{folder}/map")
    program = build(folder / "vendor", """
        #include <stdio.h>
        void *ibv_get_device_list(int *count);
        int verbs_register_driver_59(void);
        int main(void) {
            int count = 0;
            ibv_get_device_list(&count);
            return printf("%d %d", count, verbs_register_driver_59()) < 0;
        }""", verbs, RUNPATH, "-Wl,-z,now")

    assert lab.a.run([program]).stdout == "1 59"


def test_the_calls_of_newer_releases(lab):
    gbps = lab.a.run("cat /sys/class/infiniband/crag0/ports/1/rate").stdout.split()[0]

    assert lab.a.run("verbs-newer", "nobody").stdout == f"speed {int(gbps) * 10}\n"


@pytest.mark.parametrize("variable", ["RDMAV_FORK_SAFE", "IBV_FORK_SAFE"])
def test_a_program_that_asks_for_fork_safety(lab, variable):
    assert "crag0" in lab.a.run(f"env {variable}=1 ibv_devices").stdout


@pytest.mark.parametrize("size", [3000, 300000])
def test_a_library_with_much_static_tls_starts_and_leaves_no_trace(folder, size):
    """As jemalloc and the sanitizers are."""
    library = build(folder / "libtls.so", f"""
        __thread char room[{size}] __attribute__((tls_model("initial-exec")));
        char *room_of_thread(void) {{ return room; }}""", *PLUGIN)
    script = folder / "script"
    script.write_text(f"#!{folder}/show with a space\n")
    script.chmod(0o755)
    build(folder / "show", """
        #include <stdio.h>
        #include <stdlib.h>
        char *room_of_thread(void);
        int main(int count, char **words) {
            while (*++words) printf("[%s]", *words);
            fflush(stdout);
            return *room_of_thread() || system("printenv GLIBC_TUNABLES");
        }""", library)

    shown = run(["env", "GLIBC_TUNABLES=glibc.malloc.check=0", "crag", "run", script, "", "last"])

    assert shown.stdout == f"[with a space][{script}][][last]glibc.malloc.check=0\n"


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak"])
def test_a_sanitized_program(lab, folder, sanitizer):
    program = build(folder / "devices", DEVICES, f"-fsanitize={sanitizer}", "-libverbs", "-lrdmacm")

    ran = lab.a.run(["setarch", "-R", "env", "LSAN_OPTIONS=detect_leaks=0", program])

    assert ran.stdout == FOUND


def test_run_says_why_a_static_program_is_not_served(folder):
    program = build(folder / "static", "int main(void) { return 7; }", "-static")

    ran = run(["env", f"PATH=/nowhere:{folder}", shutil.which("crag"), "run", "static"],
              check=False)

    assert ran.returncode == 7
    assert f"{program} will not see Crag's device, because it is statically linked" in ran.stderr


@pytest.mark.parametrize("command", ["setcap cap_net_raw+ep", "chmod u+s", "chmod g+s"])
def test_run_says_why_a_privileged_program_is_not_served(lab, folder, command):
    program = build(folder / "devices", DEVICES, "-libverbs", "-lrdmacm")
    run(f"{command} {program}")

    refused, served = lab.a.run([program], "nobody"), lab.a.run([program])

    assert "crag0" not in refused.stdout and "run `crag activate`" in refused.stderr
    assert (served.stdout, served.stderr) == (FOUND, "")


@pytest.mark.parametrize("start", ["crag run fakeroot", "fakeroot crag run"])
def test_fakeroot_works(tmp_path, start):
    ran = run([*start.split(), "bash", "-c", "touch f; chown 7 f; find f -printf %U"], cwd=tmp_path)

    assert ran.stdout == "7"


def test_a_program_starts_with_errno_clear(folder):
    program = build(folder / "errno", "#include <errno.h>\nint main(void) { return errno; }",
                    RUNPATH)

    assert run(["crag", "run", "env", "-u", "LD_AUDIT", program], check=False).returncode == 0


def test_an_old_program_keeps_the_old_glob(folder):
    """That one never calls gl_lstat."""
    program = build(folder / "old", """
        #define _GNU_SOURCE
        #include <glob.h>
        #include <sys/stat.h>
        __asm__(".symver glob, glob@GLIBC_2.2.5");
        int main(void) { return glob("/etc", GLOB_ALTDIRFUNC, 0, &(glob_t){.gl_stat = stat}); }""")

    assert run(["crag", "run", program], check=False).returncode == 0


def test_a_copy_for_another_architecture_is_passed_over(lab, folder):
    foreign = copy(system_folder() / "libibverbs.so.1", folder / "libibverbs.so.1")
    data = bytearray(foreign.read_bytes())
    data[4] = 1  # ELFCLASS32
    foreign.write_bytes(data)
    program = build(folder / "devices", DEVICES, "-libverbs", "-lrdmacm", RPATH)

    ran = lab.a.run([program])

    assert (ran.stdout, ran.stderr) == (FOUND, "")


def test_valgrind_finds_no_false_errors(lab):
    ran = lab.a.run("valgrind --quiet --error-exitcode=1 ibv_devices")

    assert "crag0" in ran.stdout and ran.stderr == ""
