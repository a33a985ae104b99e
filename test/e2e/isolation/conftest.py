# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures for the tests of what doc/security.md promises."""

import pytest

from lab import wait_for
from protocol import Client


@pytest.fixture
def connect(lab):
    """Makes a client of host a as the given user. In the end, all must have been given back."""
    clients = []

    def make(uid=0, opened=True):
        clients.append(Client(lab.a, uid))
        return clients[-1].open() if opened else clients[-1]

    yield make
    for client in clients:
        client.close()
    lab.end_programs()
    observer = Client(lab.a)
    wait_for(lambda: not any(user["quotas"] for user in observer.status()["users"]), "refunds", 20)
    observer.close()
