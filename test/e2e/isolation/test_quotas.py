# SPDX-License-Identifier: BSD-3-Clause
"""Each quota holds, over all of a user's clients, and holds no other user back."""

import errno
import os
import re
import resource
import socket
import struct

import pytest

import protocol as p
from frames import cm_request, inject
from lab import ROOT, run, wait_for
from users import ALICE, BOB, SHARED_LAB, SHORT_OF, SMALL_QUOTAS, python, refused

pytestmark = SHARED_LAB

HAND_OVER_PACKET_SOCKET = """if True:
    import socket
    proof = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    socket.send_fds(socket.socket(fileno=0), [b"."], [proof.fileno()])
"""


def flow(client, cq):
    """On a new raw packet QP, for which root lends its proof of CAP_NET_RAW."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        python(client.host, HAND_OVER_PACKET_SOCKET, stdin=theirs).wait()
        client.fds += socket.recv_fds(ours, 1, 1)[1]
    body = struct.pack("11I", p.RAW_PACKET, client.pd, 0, cq.handle, cq.handle, 0, 1, 1, 1, 1, 0)
    qp = client.make(p.CREATE_QP, body, client.fds[-1:])
    return client.make(p.CREATE_FLOW, struct.pack("I184xII", qp, 1, qp))


# How to make one object, given a client that has a PD and a CQ; and how many those two are.
OBJECTS = {
    "pds": (p.PD, 1, lambda c, cq: c.make(p.ALLOC_PD)),
    "xrc-domains": (p.XRCD, 0, lambda c, cq: c.make(p.OPEN_XRCD, struct.pack("I", os.O_CREAT))),
    "channels": (p.CHANNEL, 0, lambda c, cq: c.make(p.CREATE_CHANNEL)),
    "cqs": (p.CQ, 1, lambda c, cq: c.cq().handle),
    "regions": (p.MR, 0, lambda c, cq: c.register().handle),
    "address-handles": (p.AH, 0, lambda c, cq: c.make(
        p.CREATE_AH, struct.pack("I", c.pd) + c.path_to(c.host.address))),
    "srqs": (p.SRQ, 0, lambda c, cq: c.make(p.CREATE_SRQ, struct.pack("5I", c.pd, 0, 0, 1, 1))),
    "qps": (p.QP, 0, lambda c, cq: c.qp(cq).handle),
    "windows": (p.MW, 0, lambda c, cq: c.make(p.ALLOC_MW, struct.pack("3I", c.pd, 2, 0))),
    "cm-channels": (p.CM_CHANNEL, 0, lambda c, cq: c.make(p.CM_CREATE_CHANNEL)),
    "cm-ids": (p.CM_ID, 0, lambda c, cq: c.cm_id()),
    "flows": (p.FLOW, 0, flow),
}


def over(quota):
    return refused(errno.ENOMEM, f'quota "{quota}"')


def is_logged(lab, quota):
    return f'user {SHORT_OF[quota]} has reached the quota "{quota}"' in lab.a.log()


def test_every_quota_is_documented_and_tested():
    names = run("cragd --check-config --config /dev/null --quota none=1", check=False).stderr
    names = set(names.split("give one of")[1].split())
    table = (ROOT / "doc/security.md").read_text().split("## Quotas")[1].split("\n## ")[0]

    assert names == set(SMALL_QUOTAS)
    assert names == {name for row in re.findall(r"^\| (`.*?) \|", table, re.M)
                     for name in re.findall(r"`(.*?)`", row)}


@pytest.mark.parametrize("quota", OBJECTS)
def test_objects(lab, connect, quota):
    kind, own, make = OBJECTS[quota]
    first, second, other = connect(SHORT_OF[quota]), connect(SHORT_OF[quota]), connect(BOB)
    cqs = {client: client.cq() for client in (first, second, other)}
    handles = [make(first, cqs[first]) for _ in range(3 - 2 * own)]

    with over(quota):
        make(second, cqs[second])

    assert is_logged(lab, quota)
    [user] = second.status()["users"]
    assert user["quotas"][quota] == {"used": 3, "limit": 3}
    for _ in range(4):
        make(other, cqs[other])
    first.destroy(kind, handles[0])
    make(second, cqs[second])
    with over(quota):
        make(second, cqs[second])
    first.close()
    make(second, cqs[second])


def test_connections(lab, connect):
    uid = SHORT_OF["connections"]
    clients = [connect(uid) for _ in range(3)]

    with over("connections"):
        connect(uid, opened=False).receive()
    listing = lab.a.run(["setpriv", "--reuid", uid, "ibv_devinfo"], check=False)

    assert 'quota "connections"' in listing.stderr and is_logged(lab, "connections")
    assert connect(BOB).works()
    clients[0].close()
    assert connect(uid).works()


def test_descriptors(lab, connect):
    client = connect(SHORT_OF["descriptors"])
    channels = [client.make(p.CREATE_CHANNEL) for _ in range(6)]

    for op in (p.CREATE_CHANNEL, p.CM_CREATE_CHANNEL):
        with over("descriptors"):
            client.call(op)
    with over("descriptors"):
        client.cq()
    with over("descriptors"):
        connect(SHORT_OF["descriptors"], opened=False).receive()

    assert is_logged(lab, "descriptors")
    client.destroy(p.CHANNEL, channels[0])
    client.cq()


def test_ring_memory(lab, connect):
    first, second = connect(SHORT_OF["ring-memory"]), connect(SHORT_OF["ring-memory"])
    large = first.cq(16384)

    with over("ring-memory"):
        second.cq(16384)
    with over("ring-memory"):
        first.call(p.RESIZE_CQ, struct.pack("II", large.handle, 32768))

    assert is_logged(lab, "ring-memory")
    first.destroy(p.CQ, large.handle)
    second.cq(16384)


def test_arenas(lab, connect):
    clients = [connect(SHORT_OF["arenas"]) for _ in range(3)]
    clients[0].cq()
    clients[1].cq()

    with over("arenas"):
        clients[2].cq()

    assert is_logged(lab, "arenas")
    clients[0].close()
    clients[2].cq()


@pytest.mark.parametrize("quota", ["mappings", "mapped-memory"])
def test_past_the_quota_a_region_is_not_mapped(lab, connect, quota):
    client = connect(SHORT_OF[quota])
    regions = [client.register_memfd() for _ in range(3)]

    with refused(errno.ENODATA):
        client.register_memfd()

    assert is_logged(lab, quota) and connect(BOB).works()
    client.destroy(p.MR, regions[0].handle)
    client.register_memfd()


PIN = """if True:
    from pyverbs import device, mr, pd, pyverbs_error
    domain = pd.PD(device.Context(name="crag0"))

    def pin(size):
        try:
            return mr.MR(domain, size, 1)
        except pyverbs_error.PyverbsRDMAError as error:
            print(size, error.error_code)

    first = pin(40000)
    assert not pin(40000) and not pin(1 << 30)
    first.close()
    assert pin(40000)
"""


def test_pinned_memory(lab):
    uid = SHORT_OF["pinned-memory"]

    program = lab.a.run(["setpriv", "--reuid", uid, "/usr/bin/python3", "-c", PIN])

    assert program.stdout.split() == ["40000", "12", str(1 << 30), "12"]
    assert program.stderr.count('quota "pinned-memory" (65536 bytes)') == 2
    assert is_logged(lab, "pinned-memory")


def group(number):
    return f"239.1.1.{number}"


def test_multicast_groups(lab, connect):
    client, other = connect(SHORT_OF["multicast-groups"]), connect(BOB)
    qps = [client.qp(client.cq(), p.UD) for _ in range(2)]

    def call(op, number, qp=qps[0], caller=client):
        caller.call(op, p.gid(group(number)) + struct.pack("I", qp.handle))

    call(p.ATTACH_MCAST, 4, other.qp(other.cq(), p.UD), other)
    for number in (1, 2, 3):
        for qp in qps:
            call(p.ATTACH_MCAST, number, qp)
    with over("multicast-groups"):
        call(p.ATTACH_MCAST, 4)

    assert is_logged(lab, "multicast-groups")
    for qp in qps:
        call(p.DETACH_MCAST, 2, qp)
    call(p.ATTACH_MCAST, 4)


def test_cm_joins(lab, connect):
    client = connect(SHORT_OF["cm-joins"])
    ids = [client.cm_id(p.PS_UDP) for _ in range(2)]

    def call(op, cm_id, number):
        client.call(op, struct.pack("QII", 0, cm_id, 0) + p.sockaddr(group(number), 0))

    for cm_id in ids:
        client.bind(cm_id, 0)
    call(p.CM_JOIN, ids[0], 1)
    with refused(errno.EADDRINUSE):
        call(p.CM_JOIN, ids[0], 1)
    for number in (2, 3):
        call(p.CM_JOIN, ids[0], number)
    with over("cm-joins"):
        call(p.CM_JOIN, ids[1], 1)

    assert is_logged(lab, "cm-joins")
    call(p.CM_LEAVE, ids[0], 1)
    call(p.CM_JOIN, ids[1], 1)
    client.destroy(p.CM_ID, ids[0])
    for number in (2, 3):
        call(p.CM_JOIN, ids[1], number)


def test_cm_requests(lab, connect):
    client = connect(SHORT_OF["cm-requests"])
    channel = client.listen(7001)
    connect(BOB).listen(7002)

    def dropped(*requests):
        seen = lab.a.stats()["counters"]["cm_rx_mads"]
        with lab.a.counting() as grown:
            inject(lab.a, *(cm_request(lab.b.address, lab.a.address, *each) for each in requests))
            wait_for(lambda: lab.a.stats()["counters"]["cm_rx_mads"] >= seen + len(requests),
                     "the requests")
        return grown["drop_mad_backlog"]

    assert dropped(*((7001 + n // 5, 100 + n) for n in range(10))) == 2
    assert is_logged(lab, "cm-requests")
    client.call(p.CM_GET_EVENT, struct.pack("QII", 0, channel, 0))
    assert dropped((7001, 200), (7001, 201)) == 1


def test_cm_ports(lab, connect):
    client, other = connect(SHORT_OF["cm-ports"]), connect(BOB)
    bound = client.cm_id()

    def resolve(caller, service):
        caller.call(p.CM_RESOLVE_ADDR, struct.pack("II28x", caller.cm_id(), 1000)
                    + p.sockaddr(lab.a.address, service))

    client.bind(bound, 40000)
    for service in (7001, 7001, 7002, 7002):
        resolve(client, service)
    for port in (0, 40001):
        with over("cm-ports"):
            client.bind(client.cm_id(), port)
    with over("cm-ports"):
        resolve(client, 7001)

    assert is_logged(lab, "cm-ports")
    resolve(other, 7001)
    client.bind(client.cm_id(), 7003)
    client.destroy(p.CM_ID, bound)
    resolve(client, 7001)


def test_by_default_one_user_cannot_take_all_ephemeral_ports(lab, connect):
    greedy, other = connect(ALICE), connect(BOB)
    channel = greedy.make(p.CM_CREATE_CHANNEL)

    with over("cm-ports"):
        for port in range(32768, 61000):
            greedy.bind(greedy.cm_id(channel=channel), port)

    other.bind(other.cm_id(), 0)


def test_event_memory(lab, connect):
    """Each step into SQD raises an event, and none is read."""
    steps = 600

    def events_kept(client):
        qp, _ = client.pair(client.cq())
        for _ in range(steps):
            client.modify(qp, p.SQD, 0x5)
            client.modify(qp, p.RTS, 0x1)
        count = 0
        with socket.socket(fileno=os.dup(client.events)) as events:
            while True:
                try:
                    events.recv(16, socket.MSG_DONTWAIT)
                    count += 1
                except BlockingIOError:
                    # The daemon refills the socket before its second answer.
                    client.call(p.QUERY_PORT), client.call(p.QUERY_PORT)
                    if not p.is_readable(events):
                        return count

    assert 0 < events_kept(connect(SHORT_OF["event-memory"])) < steps
    assert is_logged(lab, "event-memory")
    assert events_kept(connect(BOB)) == steps


def test_by_default_one_user_cannot_take_all_descriptors(lab, connect):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard > 1 << 16:
        pytest.skip("the daemon may open more files than this test would use up")
    greedy = connect(ALICE)

    with refused(errno.ENOMEM, "quota"):
        for _ in range(hard):
            greedy.call(p.CM_CREATE_CHANNEL)
            os.close(greedy.fds.pop())

    assert connect(BOB).works()


@pytest.mark.slow
def test_by_default_a_user_gets_half_of_the_devices_qps(lab, connect):
    greedy = connect(ALICE)
    cq = greedy.cq()
    body = struct.pack("11I", p.RC, greedy.pd, 0, cq.handle, cq.handle, 0, 1, 1, 1, 1, 0)
    for _ in range(131072):
        greedy.call(p.CREATE_QP, body)

    with over("qps"):
        greedy.qp(cq)

    assert connect(BOB).works()


@pytest.mark.lab(options="--quota qps=1 --quota daemon:qps=2")
def test_a_quota_for_all_spares_root_and_yields_to_a_users_own(lab):
    def make_qps(user):
        return lab.a.run(["/usr/bin/python3", "-c", """if True:
            from pyverbs import cq, device, pd, qp
            context = device.Context(name="crag0")
            domain, queue, made = pd.PD(context), cq.CQ(context, 1), []
            for count in (1, 2, 3):
                made.append(qp.QP(domain, qp.QPInitAttr(scq=queue, rcq=queue)))
                print(count)
            """], user, check=False)

    runs = [make_qps(user) for user in ("nobody", "daemon", "root")]

    assert [each.stdout.split()[-1] for each in runs] == ["1", "2", "3"]
    assert 'quota "qps" (1)' in runs[0].stderr and "Cannot allocate memory" in runs[0].stderr
