# SPDX-License-Identifier: BSD-3-Clause
"""
Fixtures for the tests that run whole programs.

A test that takes `lab` gets two hosts on memif, or the Shape that its mark describes:
@pytest.mark.lab(link="veth", engines=2). A test that takes `no_lab` runs with none up.
"""

import os
import signal

import pytest

from lab import BUILD, Lab, Shape, installed


class Labs:
    """Keeps the machine's one lab up for as long as the tests ask for the same shape."""

    def __init__(self):
        self.current = None

    def get(self, shape):
        if not self.current or self.current.shape != shape:
            self.down()
            self.current = Lab(shape)
        return self.current

    def down(self):
        lab, self.current = self.current, None
        if lab:
            lab.down()


def pytest_configure():
    # Otherwise SIGTERM would skip the teardown and leave a lab up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell starts a background job with SIGINT ignored, which programs would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def prefix():
    """The installation under test. Its bin folder is on PATH, and holds the test programs too."""
    if os.geteuid() != 0 or not (BUILD / "stage").is_dir():
        pytest.exit("these tests need root and a build: run them with ./dev test", 1)
    with installed() as folder:
        yield folder


@pytest.fixture(scope="session")
def labs(prefix):
    keeper = Labs()
    yield keeper
    keeper.down()


@pytest.fixture
def no_lab(labs):
    labs.down()


@pytest.fixture
def lab(request, labs):
    """Every daemon must run at the end: a test that stops one starts it again."""
    mark = request.node.get_closest_marker("lab")
    lab = labs.get(Shape(**mark.kwargs) if mark else Shape())
    yield lab
    lab.end_programs()
    if labs.current is not lab:
        return
    silent = [host for host in lab.hosts if host.run("crag stats", check=False).returncode]
    if silent:
        logs = "".join(f"host {host.name}:\n{host.log()}" for host in silent)
        labs.down()
        pytest.fail(f"a daemon no longer answers\n{logs}", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """After a failure, shows the daemons' logs and spares the next test what is left of the lab."""
    report = (yield).get_result()
    if call.when == "call" and report.failed and "lab" in item.funcargs:
        for host in item.funcargs["lab"].hosts:
            report.sections.append((f"log of host {host.name}'s daemon", host.log()))
        item.funcargs["labs"].down()
