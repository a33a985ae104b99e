# SPDX-License-Identifier: BSD-3-Clause
"""Crag as a user installs it: from the package, or from a clone, with the checkout gone."""

import re

import pytest

from lab import ROOT, run

pytestmark = pytest.mark.slow

BUILD_TIMEOUT = 900

USE = """
    trap 'crag-lab down' EXIT
    crag-lab up
    crag-lab exec a timeout 60 ib_write_bw -F --iters 100 >/dev/null &
    until [[ $(ip netns exec crag-a ss -Hltn 'sport = 18515') ]]; do kill -0 $!; sleep 0.05; done
    crag-lab exec b timeout 60 ib_write_bw -F --iters 100 192.0.2.1
    wait $!
    eval "cc \\"\\$examples/query_device.c\\" -o own $(pkg-config --cflags --libs crag)"
    ip netns exec crag-a env -i ./own
    """


def on_a_copy_of_the_system(scratch, script):
    return run([ROOT / "test/e2e/installed", scratch, ROOT, script], BUILD_TIMEOUT).stdout


def check_use(output):
    assert re.search(r"BW average.*\n *65536\s+100\s", output)
    assert "masked atomics: yes" in output


@pytest.fixture(scope="module")
def package():
    """The code is that of a release. Only its debug information is less, and is not packed."""
    built = run(["env", "DEB_BUILD_OPTIONS=noautodbgsym", "DEB_CFLAGS_APPEND=-g1", ROOT / "dev",
                 "package"], BUILD_TIMEOUT)
    return ROOT / built.stdout.splitlines()[-1]


def test_lintian_has_no_error(package):
    run(["lintian", "--allow-root", "--fail-on", "error", package], BUILD_TIMEOUT)


def test_the_package_works_and_only_its_removal_stops_the_daemon(no_lab, package, tmp_path):
    (tmp_path / "crag.deb").write_bytes(package.read_bytes())

    check_use(on_a_copy_of_the_system(tmp_path, f"""
        dpkg --install crag.deb
        systemd-analyze verify --man=no cragd.service >verify 2>&1
        examples=/usr/share/doc/crag/examples
        ({USE})
        ldconfig -p >libraries
        crag activate
        dpkg --install crag.deb
        ldd /usr/bin/ibv_devinfo >activated
        mv systemctl until-removal
        dpkg --purge crag
        ldconfig -p >>libraries
        cat /etc/ld.so.conf.d/* /etc/ld.so.preload* >>libraries 2>/dev/null || true"""))

    assert (tmp_path / "verify").read_text() == ""
    assert "/lib/crag/libibverbs" in (tmp_path / "activated").read_text()
    assert not re.search("/crag/|/lib/crag", (tmp_path / "libraries").read_text())
    assert not re.search("start|stop|kill", (tmp_path / "until-removal").read_text())
    assert re.search("stop cragd", (tmp_path / "systemctl").read_text())


def test_a_clone_installs_under_any_prefix(no_lab, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout, so it cannot be cloned")
    # The checkout may be another user's.
    (tmp_path / "gitconfig").write_text("[safe]\ndirectory = *\n")
    run(["env", f"GIT_CONFIG_GLOBAL={tmp_path}/gitconfig", "git", "clone", ROOT.as_uri(),
         tmp_path / "clone"])

    check_use(on_a_copy_of_the_system(tmp_path, f"""
        prefix="$PWD/any where"
        meson setup clone clone/B --prefix "$prefix" --buildtype plain -Dtests=disabled
        meson install -C clone/B
        rm -r clone
        export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
        systemd-analyze verify --man=no "$prefix/lib/systemd/system/cragd.service"
        examples=$prefix/share/doc/crag/examples
        {USE}"""))
