# SPDX-License-Identifier: BSD-3-Clause
"""Two unprivileged users of a root daemon: neither reaches what is the other's."""

import errno
import grp
import mmap
import os
import struct
from dataclasses import replace

import pytest

import protocol as p
from lab import run, wait_for
from users import ALICE, BOB, SHARED_LAB, python, refused

pytestmark = SHARED_LAB

SECRET = b"a secret"


class User:
    def __init__(self, client):
        self.client = client
        self.cq = client.cq()
        self.region = client.register()

    def attempt(self, opcode, local, remote):
        return self.client.perform(self.cq, self.client.pair(self.cq)[0], opcode, local, remote)


@pytest.fixture
def alice(connect):
    return User(connect(ALICE))


@pytest.fixture
def bob(connect):
    return User(connect(BOB))


@pytest.mark.parametrize("kind", ["register", "register_memfd"])
def test_anothers_key_opens_nothing_even_when_it_is_known(alice, bob, kind):
    hers = getattr(alice.client, kind)()
    hers.memory[:8] = SECRET

    assert bob.attempt(p.READ, bob.region, hers) == p.REM_ACCESS_ERR
    assert bob.attempt(p.WRITE, bob.region, hers) == p.REM_ACCESS_ERR
    assert bob.attempt(p.WRITE, hers, bob.region) == p.LOC_PROT_ERR
    assert bob.attempt(p.READ, hers, bob.region) == p.LOC_PROT_ERR

    assert (hers.memory[:8], bob.region.memory[:8]) == (SECRET, bytes(8))
    assert alice.attempt(p.READ, alice.region, hers) == p.SUCCESS
    assert alice.region.memory[:8] == SECRET


def test_anothers_handles_name_nothing(connect, alice):
    qp, _ = alice.client.pair(alice.cq)
    cm_id = alice.client.cm_id()
    stranger = connect(BOB)
    stranger.destroy(p.PD, stranger.pd)
    calls = [(p.QUERY_QP, [qp.handle]), (p.MODIFY_QP, [qp.handle, 1]), (p.CM_LISTEN, [cm_id]),
             (p.RESIZE_CQ, [alice.cq.handle, 64]), (p.MAP_ARENA, [0]),
             (p.ALLOC_MW, [alice.client.pd, 2]), (p.DESTROY, [p.QP, qp.handle]),
             (p.DESTROY, [p.MR, alice.region.handle]), (p.DESTROY, [p.CM_ID, cm_id])]

    for op, words in calls:
        with refused(errno.ENOENT if op == p.DESTROY else errno.EINVAL):
            stranger.call(op, struct.pack(f"{len(words)}I", *words))
    domain = stranger.make(p.OPEN_XRCD, struct.pack("I", os.O_CREAT))
    with refused(errno.EINVAL):
        stranger.call(p.OPEN_QP, struct.pack("II", domain, qp.qpn))

    assert alice.client.perform(alice.cq, qp, p.WRITE, alice.region, alice.region) == p.SUCCESS


def test_a_qp_cannot_pose_as_the_peer_of_anothers_qp(alice, bob):
    first, second = alice.client.qp(alice.cq), alice.client.qp(alice.cq)
    early = bob.client.qp(bob.cq)
    bob.client.connect(early, first.qpn)
    alice.client.connect(first, second.qpn)
    alice.client.connect(second, first.qpn)
    bob.region.memory[:8] = SECRET

    with refused(errno.EPERM, "another user"):
        bob.client.connect(bob.client.qp(bob.cq), first.qpn)
    assert bob.client.perform(bob.cq, early, p.WRITE, bob.region, alice.region) == p.FLUSH_ERR

    assert alice.region.memory[:8] == bytes(8)
    assert alice.client.perform(alice.cq, second, p.WRITE, alice.region, alice.region) == p.SUCCESS


HOLD_A_QP = """if True:
    import signal, sys
    import lab, protocol
    client = protocol.Client(lab.Host("a", 1), int(sys.argv[1])).open()
    print(client.qp(client.cq()).qpn)
    signal.pause()
"""


def test_a_connection_cannot_be_made_in_the_name_of_anothers_qp(lab, bob):
    """The other end would take that QP's connection for stale, and end it."""
    alice = python(lab.a, HOLD_A_QP, ALICE)
    alice.wait_for_output("\n")
    hers, his, client = int(alice.stdout), bob.client.qp(bob.cq).qpn, bob.client
    channel = client.listen(7124)
    requests, active = client.fds[-1], client.cm_id()
    client.call(p.CM_RESOLVE_ADDR,
                struct.pack("II28x", active, 1000) + p.sockaddr(lab.a.address, 7124))
    client.call(p.CM_RESOLVE_ROUTE, struct.pack("I", active))

    def offer(op, cm_id, allowed):
        for qpn in hers, hers | 1 << 24:
            with refused(errno.EPERM, "another user"):
                client.call(op, struct.pack("II", cm_id, qpn))
        client.call(op, struct.pack("II", cm_id, allowed))

    offer(p.CM_CONNECT, active, his)
    wait_for(lambda: p.is_readable(requests), "the request")
    event = client.call(p.CM_GET_EVENT, struct.pack("QII", 0, channel, 0))
    offer(p.CM_ACCEPT, struct.unpack_from("I", event, 16)[0], hers ^ 1 << 23)


def test_a_number_that_a_connection_has_named_is_given_to_no_new_qp(lab, alice, bob):
    """The other end would reject that QP's connection as stale."""
    client, latest = bob.client, bob.client.qp(bob.cq).qpn
    named = [(latest + step) % (1 << 24) for step in (1, 2)]
    channel = client.listen(7125)
    requests, active = client.fds[-1], client.cm_id()
    client.call(p.CM_RESOLVE_ADDR,
                struct.pack("II28x", active, 1000) + p.sockaddr(lab.a.address, 7125))
    client.call(p.CM_RESOLVE_ROUTE, struct.pack("I", active))

    client.call(p.CM_CONNECT, struct.pack("II", active, named[0]))
    wait_for(lambda: p.is_readable(requests), "the request")
    event = client.call(p.CM_GET_EVENT, struct.pack("QII", 0, channel, 0))
    client.call(p.CM_ACCEPT, event[16:20] + struct.pack("I", named[1]))

    assert alice.client.qp(alice.cq).qpn not in named


def test_two_users_who_agree_can_connect(alice, bob):
    hers, his = alice.client.qp(alice.cq), bob.client.qp(bob.cq)
    bob.client.connect(his, hers.qpn)
    alice.client.connect(hers, his.qpn)
    bob.region.memory[:8] = SECRET

    assert bob.client.perform(bob.cq, his, p.WRITE, bob.region, alice.region) == p.SUCCESS
    assert alice.region.memory[:8] == SECRET


def test_events_go_only_to_their_owner(alice, bob):
    assert bob.attempt(p.WRITE, bob.region, alice.region) == p.REM_ACCESS_ERR

    wait_for(lambda: p.is_readable(bob.client.events), "the responder's event")
    alice.client.status()
    assert not p.is_readable(alice.client.events)


def test_a_report_shows_a_user_only_what_is_theirs(connect, alice, bob):
    qps = alice.client.pair(alice.cq)
    alice.client.listen(7123)
    alice.client.perform(alice.cq, qps[0], p.WRITE, alice.region, bob.region)
    wait_for(lambda: any(each["qpn"] == qps[0].qpn for each in alice.client.status()["failures"]),
             "her failure")

    def numbers(value):
        if isinstance(value, (dict, list)):
            return set().union(*map(numbers, value.values() if isinstance(value, dict) else value))
        return {value}

    hers = {qps[0].qpn, qps[1].qpn, ALICE}
    his = bob.client.status()
    assert not numbers(his) & hers and not his["cm_ids"] and his["heap_bytes"] is None
    assert numbers(connect(0).status()) >= hers | {7123}


def test_the_page_that_all_clients_share_cannot_be_changed(alice):
    fd = alice.client.fds[0]

    for change, code in ((lambda: mmap.mmap(fd, 0), errno.EACCES),
                         (lambda: os.pwrite(fd, b"x", 0), errno.EBADF),
                         (lambda: os.ftruncate(fd, 0), errno.EINVAL)):
        with pytest.raises(OSError) as raised:
            change()
        assert raised.value.errno == code
    for script in f": <>/proc/self/fd/{fd}", f"chmod 666 /proc/self/fd/{fd}":
        done = run(["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups", "sh", "-c",
                    script], check=False, pass_fds=[fd])
        assert "Permission denied" in done.stderr or "not permitted" in done.stderr, str(done)


def test_no_key_follows_from_another(alice):
    keys = [alice.client.register(alice.region.memory).key for _ in range(400)]

    assert len({(after - before) % 2**32 for before, after in zip(keys, keys[1:])}) > 390
    for bit in range(32):
        assert 120 < sum(key >> bit & 1 for key in keys) < 280


def test_a_stale_key_does_not_reach_its_successor(alice):
    stale = alice.client.register()
    alice.client.destroy(p.MR, stale.handle)
    heir = alice.client.register(stale.memory)

    assert alice.attempt(p.WRITE, alice.region, stale) == p.REM_ACCESS_ERR
    assert alice.attempt(p.WRITE, alice.region, replace(stale, key=heir.key)) == p.SUCCESS


def test_a_stale_handle_does_not_name_its_successor(connect):
    client = connect(ALICE)
    gone = client.make(p.ALLOC_PD)
    client.destroy(p.PD, gone)
    heir = client.make(p.ALLOC_PD)
    assert heir != gone and (heir ^ gone) & 0xffff == 0

    with refused(errno.ENOENT, "no such protection domain"):
        client.destroy(p.PD, gone)
    client.destroy(p.PD, heir)


def test_a_stale_qp_number_does_not_reach_its_successor(lab, alice):
    client = alice.client
    sender, gone = client.pair(alice.cq, timeout=8)
    client.destroy(p.QP, gone.handle)
    heir = client.qp(alice.cq)
    client.connect(heir, sender.qpn)

    with lab.a.counting() as grown:
        status = client.perform(alice.cq, sender, p.WRITE, alice.region, alice.region)

    assert status == p.RETRY_EXC_ERR and grown["drop_unknown_qp"]


@pytest.mark.lab(options=f"--allow {grp.getgrgid(BOB).gr_name}")
def test_only_the_group_may_connect(lab):
    assert "crag0" in lab.a.run("ibv_devinfo -l", "daemon").stdout
    assert "join the socket's group" in lab.a.run("ibv_devinfo", "nobody", check=False).stderr
