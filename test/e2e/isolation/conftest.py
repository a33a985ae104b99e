# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures for the tests of what doc/security.md promises."""

import pytest

from protocol import Client


@pytest.fixture
def connect(lab):
    """Makes a client of host a as the given user. All are closed when the test ends."""
    clients = []

    def make(uid=0, opened=True):
        clients.append(Client(lab.a, uid))
        return clients[-1].open() if opened else clients[-1]

    yield make
    for client in clients:
        client.close()
