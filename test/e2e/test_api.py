# SPDX-License-Identifier: BSD-3-Clause
"""The suites of verbs-api, on one host. `verbs-api --list` names their cases."""

import re

import pytest

from lab import run, wait_for
from verbs_check import ipv6_gid

# Where the kind of memory decides which way the daemon takes.
TOUCH_MEMORY = ["protection", "errors", "regions", "windows", "builders", "threads", "fork"]
SUITES = [*TOUCH_MEMORY, "vanishing", "on_demand", "states", "completions", "timestamps",
          "unreliable", "multicast", "srq", "xrc", "refusals", "limits"]
EXHAUSTION = ["pds", "regions", "windows", "cqs", "qps", "srqs", "address_handles",
              "multicast_groups", "xrc_domains", "channels"]


def run_cases(host, cases, user=None, settings="", program="verbs-api"):
    api = host.run(f"env {settings} {program} --jobs 1 --color=never --filter '{cases}'", user,
                   timeout=400)

    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", api.stderr), str(api)
    wait_for(lambda: not any(host.status()["objects"].values()), "the cases' objects to be freed")


def test_no_suite_is_left_out():
    listing = run("verbs-api --list").stdout
    sizes = dict(re.findall(r"^(\w+): (\d+) tests?$", listing, re.M))

    assert set(sizes) == {*SUITES, "exhaustion"}
    assert int(sizes["exhaustion"]) == len(EXHAUSTION)


@pytest.mark.parametrize("user", ["root", "nobody"])
@pytest.mark.parametrize("suite", SUITES)
def test_suite(lab, suite, user):
    run_cases(lab.a, f"{suite}/*", user)


@pytest.mark.parametrize("suite", TOUCH_MEMORY)
def test_suite_on_shared_memory(lab, suite):
    run_cases(lab.a, f"{suite}/*", settings="VERBS_MEMORY=memfd")


@pytest.mark.parametrize("suite", ["unreliable", "multicast"])
def test_suite_on_ipv6(lab, suite):
    run_cases(lab.a, f"{suite}/*", settings=f"VERBS_GID={ipv6_gid(lab.a)}")


@pytest.mark.parametrize("objects", EXHAUSTION)
@pytest.mark.slow
def test_the_device_holds_as_many_as_it_says(lab, objects):
    run_cases(lab.a, f"exhaustion/{objects}")


@pytest.mark.lab(engines=2)
@pytest.mark.parametrize("suite", ["threads", "errors", "windows", "srq", "xrc", "multicast"])
def test_suite_across_two_engines(lab, suite):
    run_cases(lab.a, f"{suite}/*")
