# SPDX-License-Identifier: BSD-3-Clause
"""The daemon gives back the memory that a client's objects took."""

import struct

import pytest

import protocol as p
from lab import wait_for
from usage import private_bytes

pytestmark = pytest.mark.lab(link="veth", nodes=1, engines=1)

WINDOW = 100


def make_many(client, count, op, body):
    for first in range(0, count, WINDOW):
        batch = range(min(WINDOW, count - first))
        for _ in batch:
            client.send(op, body)
        for _ in batch:
            client.receive()


@pytest.mark.parametrize("count", [20_000, pytest.param(262_000, marks=pytest.mark.soak)])
def test_the_memory_of_a_clients_objects_goes_with_it(lab, connect, count):
    daemon, client, survivor = lab.a.status()["pid"], connect(), connect()
    cq, channel = client.cq().handle, client.make(p.CM_CREATE_CHANNEL)
    before = private_bytes(daemon)

    for op, body in {
            p.ALLOC_PD: b"",
            p.CREATE_CQ: struct.pack("3I", 1, 0, 0),
            p.ALLOC_MW: struct.pack("3I", client.pd, 2, 0),
            p.CREATE_AH: struct.pack("I", client.pd) + client.path_to(lab.a.address),
            p.CREATE_QP: struct.pack("11I", p.RC, client.pd, 0, cq, cq, 0, 16, 1, 1, 1, 0),
            p.CM_CREATE_ID: struct.pack("Q4I", 0, channel, p.PS_TCP, 0, 0)}.items():
        make_many(client, count, op, body)
        survivor.make(p.ALLOC_PD)
    assert survivor.works()
    taken = private_bytes(daemon) - before
    client.close()

    wait_for(lambda: private_bytes(daemon) - before < taken / 20 + (10 << 20), "the memory", 20)
    assert survivor.works()
