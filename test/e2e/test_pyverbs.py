# SPDX-License-Identifier: BSD-3-Clause
"""
rdma-core's own test suite, as Debian 12 installs it.

pyverbs.tsv names its vendor-neutral tests, with their outcomes on Linux 6.1's Soft-RoCE and on
Crag. The suite skips whatever a device lacks, so the whole list is compared. A test marked
`root` passes for root, and skips itself for any other user. What a later version of the suite
adds may pass or skip.
"""

import csv
import gzip
import json
import shutil
from pathlib import Path

import pytest

from lab import ROOT, hugepages, run

HERE = Path(__file__).resolve().parent
SUITE = "usr/share/doc/rdma-core/tests"
# Enough for the suite's buffers, and too few for a daemon to start on.
HUGEPAGES = 16

with open(HERE / "pyverbs.tsv") as table:
    TESTS = list(csv.DictReader(table, delimiter="\t"))
MODULES = sorted({row["test"].split(".")[0] for row in TESTS})


def version():
    return run("dpkg-query -W -f ${Version} python3-pyverbs").stdout


def packed_suite(scratch):
    """A minimal system has dpkg leave out /usr/share/doc, so there the package is fetched again."""
    if Path("/", SUITE, "run_tests.py").exists():
        return Path("/", SUITE)
    run(f"apt-get -o APT::Sandbox::User=root download python3-pyverbs={version()}", cwd=scratch)
    run(["dpkg-deb", "-x", *scratch.glob("*.deb"), scratch])
    return scratch / SUITE


@pytest.fixture(scope="module")
def suite(prefix, tmp_path_factory):
    """Unpacked where every user can read it."""
    folder = prefix / "pyverbs"
    shutil.copytree(packed_suite(tmp_path_factory.mktemp("pyverbs")), folder / "tests")
    for packed in folder.glob("tests/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    shutil.copy(HERE / "run_pyverbs.py", folder)
    run(["chmod", "-R", "a+rX", folder])
    return folder


@pytest.mark.parametrize("user", [pytest.param("root", marks=pytest.mark.slow), "nobody"])
def test_exactly_the_listed_tests_pass(lab, suite, user):
    # The rdmacm tests find their address through /sys, which only root's `crag run` can supply.
    with hugepages(HUGEPAGES):
        report = lab.a.run(["setpriv", "--reuid", user, "--clear-groups", "/usr/bin/python3", "-B",
                            suite / "run_pyverbs.py", suite, *MODULES], timeout=300)

    outcomes = json.loads(report.stdout.splitlines()[-1])
    privileged = "pass" if user == "root" else "skip"
    expected = {row["test"]: row["crag"].replace("root", privileged) for row in TESTS}
    if version().startswith("44."):
        assert outcomes.keys() == expected.keys()
    else:
        for test, (outcome, _) in outcomes.items():
            expected.setdefault(test, "skip" if outcome == "skip" else "pass")
        assert len(TESTS) <= len(outcomes)
    surprises = [f"{test}: {outcome}, expected {expected[test]}\n{why}"
                 for test, (outcome, why) in outcomes.items() if outcome != expected[test]]
    assert not surprises, "\n".join(surprises)


def test_the_list_has_all_that_softroce_passes_and_the_manual_explains_each_skip():
    manual = (ROOT / "doc/verbs.md").read_text()

    for row in TESTS:
        if row["crag"] not in ("pass", "root"):
            assert (row["crag"], row["softroce"]) == ("skip", "skip"), row["test"]
            assert f"`{row['test'].split('.')[1]}`" in manual
