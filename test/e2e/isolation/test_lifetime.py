# SPDX-License-Identifier: BSD-3-Clause
"""Clients outlive their daemon, and are told if it is of another release."""

import errno
import struct
import subprocess

import pytest

import protocol as p
from connections import caller, echo_server
from lab import ON_SWITCH, ROCE_PORT, run
from users import ALICE, SHARED_LAB, refused

pytestmark = SHARED_LAB

DREQ = 0x15
SURVIVOR = """if True:
    from pyverbs import addr, cq, device, enums, mr, pd, pyverbs_error, qp, wr

    def set_up():
        context = device.Context(name="crag0")
        domain, queue = pd.PD(context), cq.CQ(context, 8)
        region = mr.MR(domain, 64, enums.IBV_ACCESS_LOCAL_WRITE)
        pair = qp.QP(domain, qp.QPInitAttr(enums.IBV_QPT_RC, scq=queue, rcq=queue))
        to = qp.QPAttr()
        to.ah_attr = addr.AHAttr(is_global=1, gr=addr.GlobalRoute(context.query_gid(1, 0)))
        to.dest_qp_num, to.rnr_retry, to.min_rnr_timer = pair.qp_num, 7, 20
        pair.to_rts(to)

        def request(kind):
            return kind(num_sge=1, sg=[wr.SGE(region.buf, 64, region.lkey)])

        pair.post_send(request(wr.SendWR))
        return context, queue, lambda: pair.post_recv(request(wr.RecvWR))

    def status(queue):
        while not (polled := queue.poll())[0]:
            pass
        return polled[1][0].status

    context, queue, receive = set_up()
    print("waiting")
    assert status(queue) == enums.IBV_WC_WR_FLUSH_ERR
    event = context.get_async_event()
    assert event.event_type == enums.IBV_EVENT_DEVICE_FATAL
    event.ack()
    receive()
    assert status(queue) == enums.IBV_WC_WR_FLUSH_ERR
    try:
        pd.PD(context)
    except pyverbs_error.PyverbsRDMAError:
        context.close()
        print("closed")
    input()
    context, queue, receive = set_up()
    receive()
    assert [status(queue), status(queue)] == [enums.IBV_WC_SUCCESS] * 2
"""


@pytest.mark.parametrize("signal", [pytest.param("KILL", marks=pytest.mark.slow), "TERM"])
def test_a_program_is_told_of_the_daemons_end_and_opens_the_device_again(lab, signal):
    program = lab.a.start(["/usr/bin/python3", "-u", "-c", SURVIVOR], "nobody",
                          stdin=subprocess.PIPE)
    program.wait_for_output("waiting\n")

    lab.a.stop_daemon(signal)
    program.wait_for_output("closed\n")
    lab.a.start_daemon()

    program.popen.communicate(b"\n", timeout=60)
    program.wait()


def test_a_daemon_that_ends_repeats_a_dreq_that_was_lost(lab):
    server = echo_server(lab.a, lab.a.address)
    caller(lab.b, lab.a.address, options="-w")
    # Bits from the UDP header on: the BTH's QP, and the MAD's attribute.
    run([*ON_SWITCH, "nft", f"""
        add table bridge dreq
        add chain bridge dreq cross {{ type filter hook forward priority 0; }}
        add rule bridge dreq cross udp dport {ROCE_PORT} @th,104,24 1 @th,352,16 {DREQ} \
            numgen inc mod 1000 < 2 counter drop
        """])

    lab.b.stop_daemon()

    server.wait_for_output("DISCONNECTED")
    assert "packets 2 " in run([*ON_SWITCH, "nft", "list table bridge dreq"]).stdout
    run([*ON_SWITCH, "nft", "delete table bridge dreq"])
    lab.b.start_daemon()


def test_a_client_without_the_library_sends_and_receives(connect):
    client = connect(ALICE)
    cq, source, sink = client.cq(), client.register(), client.register()
    sender, receiver = client.pair(cq)

    for lap in range(3 * cq.slots):
        source.memory[:8] = b"%8d" % lap
        client.post_receive(receiver, sink, tag=lap)
        client.post(sender, p.SEND, source)
        completions = {qpn: rest for status, qpn, *rest in (client.poll(cq), client.poll(cq))
                       if status == p.SUCCESS}

        assert completions[receiver.qpn] == [8, lap] and completions[sender.qpn][1] == lap
        assert sink.memory[:8] == b"%8d" % lap


def test_a_destroyed_qp_no_longer_counts_as_load_on_its_engine(connect):
    client = connect(ALICE)
    cq = client.cq()

    def load():
        return sum(engine["qps"] for engine in client.status()["engines"])

    before, qp = load(), client.qp(cq)
    assert load() == before + 1
    client.destroy(p.QP, qp.handle)
    assert load() == before


def test_a_short_request_is_filled_with_zeros_and_not_with_the_one_before(connect):
    client = connect(ALICE)

    with refused(errno.EINVAL, "GID indices end at"):
        client.call(p.QUERY_GID, struct.pack("I", 1000))

    assert client.call(p.QUERY_GID)[:16] == p.gid(client.host.address)


def test_a_library_of_another_version_is_told_so_and_may_go_on(connect):
    client = connect(ALICE, opened=False)

    for version in (p.VERSION - 1, p.VERSION + 1):
        with refused(errno.EOPNOTSUPP, f"different installations (protocol {version}, but"):
            client.call(p.OPEN, version=version)
    with refused(errno.EOPNOTSUPP, "no operation 9999"):
        client.call(9999)

    assert client.open().works()
