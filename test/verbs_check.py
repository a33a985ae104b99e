# SPDX-License-Identifier: BSD-3-Clause
"""Runs verbs-check, whose two sides fail on any wrong byte or completion."""

import re

import pytest

PORT = 18600
UNAVAILABLE = 77


class Check:
    """Both sides of one run. A side is a lab host, or anything else with `address` and `start`."""

    def __init__(self, server, client, options="", user=None, port=PORT, own=("", "")):
        """`own` has the options that only the server, and only the client, gets."""
        command = f"verbs-check --port {port} {options}"
        self.server = server.start(f"{command} {own[0]}", user)
        self.client = client.start(f"{command} {own[1]} {server.address}", user)

    def wait_until_mixing(self):
        for side in (self.server, self.client):
            side.wait_for_output("mix: under way")
        return self

    def finish(self, timeout=130):
        """Returns how many operations each scenario checked."""
        sides = [side.wait(timeout, check=False) for side in (self.client, self.server)]
        if all(side.returncode == UNAVAILABLE for side in sides):
            pytest.skip(self.client.stderr.strip())
        assert not any(side.returncode for side in sides), f"{self.client}\n{self.server}"
        counts = re.findall(r"^(\S+): (\d+) operations are right", self.client.stdout, re.M)
        assert counts, str(self.client)
        return {scenario: int(count) for scenario, count in counts}


def check(server, client, options="", **more):
    return Check(server, client, options, **more).finish()


def ipv6_gid(host):
    """The GID index of a lab host's IPv6 address, which is the same on every host."""
    return [gid["address"] for gid in host.status()["gids"]].index(host.address6)
