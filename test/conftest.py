# SPDX-License-Identifier: BSD-3-Clause
"""
Fixtures for the tests that run whole programs.

A test that takes `lab` gets two hosts on memif, or the Shape that its mark describes:
@pytest.mark.lab(link="veth", engines=2). A test that takes `no_lab` runs with none up.

With CRAG_LINK=shared, udp or a list as crag-lab takes it, that link stands in for memif and veth.

Each pytest process has a lab with a name of its own, so that tests can run side by side. A test
that is marked `alone` waits until the other processes have ended.
"""

import fcntl
import os
import signal
import threading
from dataclasses import replace

import pytest

os.environ["CRAG_LAB"] = f"test{os.getpid()}"

from lab import BUILD, Lab, Shape, installed, locked  # noqa: E402 (it reads CRAG_LAB)

LOG_LINES = 25
OTHER_LINK = os.environ.get("CRAG_LINK")
# The groups that start first, so that no process is left with a long one when the others are done.
LONGEST = ["test_install", "dpdk_guest", "test_api", "test_memory", "test_softroce", "test_service",
           "test_data", "test_programs", "test_reclaim", "test_pyverbs"]


class Labs:
    """Keeps this process's lab up for as long as the tests of a group ask for the same shape."""

    def __init__(self):
        self.current = None
        self.group = None
        self.guest = None  # one that a test has put on the lab's bridge, and that ends with the lab

    def get(self, shape):
        stands_in = OTHER_LINK and shape.link in ("memif", "veth")
        if stands_in:
            shape = replace(shape, link=OTHER_LINK)
        if not self.current or self.current.shape != shape:
            self.down()
            self.current = Lab(shape)
            for host in self.current.hosts:
                if stands_in and host.interface != "crag0":
                    host.ip(f"link property add dev {host.interface} altname crag0")
        return self.current

    def down(self):
        lab, guest, self.current, self.guest = self.current, self.guest, None, None
        if guest:
            guest.stop()
        if lab:
            lab.down()


def pytest_configure():
    # Now and then execnet runs a worker on another thread, which may not set handlers.
    if threading.current_thread() is not threading.main_thread():
        return
    # Otherwise SIGTERM would skip the teardown and leave a lab up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell starts a background job with SIGINT ignored, which programs would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def group_of(item):
    """The tests of a group run in one process, in order, and so share labs and guests."""
    if item.get_closest_marker("alone"):
        return "alone"
    mark = item.get_closest_marker("xdist_group")
    return mark.args[0] if mark else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def place(item):
        group = group_of(item)
        rank = LONGEST.index(group) if group in LONGEST else len(LONGEST)
        return group == "alone", rank, group

    items.sort(key=place)
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.fixture(scope="session")
def machine():
    """A lock that all pytest processes share, except while tests run that are marked `alone`."""
    with locked("/run", fcntl.LOCK_SH) as lock:
        yield lock


@pytest.fixture(autouse=True)
def turn(request, machine, labs):
    """A group starts with a new lab, so that it makes no difference which group ran before it."""
    group = group_of(request.node)
    # The modules that run alone may want different guests.
    owner = f"alone {request.node.path}" if group == "alone" else group
    if owner != labs.group:
        labs.down()
        labs.group = owner
        fcntl.flock(machine, fcntl.LOCK_EX if group == "alone" else fcntl.LOCK_SH)


@pytest.fixture(scope="session", autouse=True)
def prefix(machine):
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
    if "udp" in (OTHER_LINK or "") and (mark := request.node.get_closest_marker("not_on_a_socket")):
        pytest.skip(f"not on a UDP socket: {mark.args[0]}")
    mark = request.node.get_closest_marker("lab")
    lab = labs.get(Shape(**{"idle": "sleep", **(mark.kwargs if mark else {})}))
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
            ending = "\n".join(host.log().splitlines()[-LOG_LINES:])
            report.sections.append((f"end of the log of host {host.name}'s daemon", ending))
        item.funcargs["labs"].down()
