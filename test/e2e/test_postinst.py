# SPDX-License-Identifier: BSD-3-Clause
"""When the package's postinst runs `crag restart`. test/apps/test_upgrade.py has the real thing."""

import shutil

import pytest

from lab import ROOT, run

UPGRADE = "sh postinst configure 0.0.1"
STAGE = """
    program() { printf '#!/bin/sh\\n%s\\n' "$2" >"$1" && chmod +x "$1"; }
    program /usr/bin/systemctl 'echo active'
    program /usr/bin/crag 'echo "called: $*$CRAG_SOCKET"'
    """


def play(scratch, script):
    shutil.copy(ROOT / "debian/postinst", scratch)
    return run([ROOT / "test/e2e/installed", scratch, ROOT, STAGE + script])


@pytest.mark.parametrize("script", [
    UPGRADE, f"CRAG_SOCKET=/run/other {UPGRADE}",
    f"program /usr/sbin/policy-rc.d 'exit 104'; {UPGRADE}"], ids=["plain", "socket", "allowed"])
def test_an_upgrade_restarts_the_units_daemon_without_force(tmp_path, script):
    assert play(tmp_path, script).stdout == "called: restart\n"


@pytest.mark.parametrize("script", [
    "sh postinst configure ''", "sh postinst abort-upgrade 0.0.1", f"DPKG_ROOT=/mnt {UPGRADE}",
    f"rmdir /run/systemd/system; {UPGRADE}",
    f"program /usr/bin/systemctl 'echo inactive; exit 3'; {UPGRADE}",
    f"program /usr/bin/systemctl 'echo Running in chroot >&2'; {UPGRADE}",
], ids=["first", "aborted", "other-root", "no-systemd", "inactive", "chroot"])
def test_nothing_else_does(tmp_path, script):
    played = play(tmp_path, script)

    assert played.stdout + played.stderr == ""


def test_the_policy_can_forbid_it(tmp_path):
    played = play(tmp_path, f"program /usr/sbin/policy-rc.d 'exit 101'; {UPGRADE}")

    assert not played.stdout and "policy-rc.d forbids" in played.stderr


def test_a_refusal_is_shown_and_the_upgrade_succeeds(tmp_path):
    played = play(tmp_path, f"program /usr/bin/crag 'echo the reason >&2; exit 1'; {UPGRADE}")

    assert played.stderr.startswith("the reason\n") and "is installed, but" in played.stderr
