/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that are malformed, misdirected, or too many. */
#include "roce/cm/private.h"
#include "world.h"

TestSuite(rubbish, .init = world_begin, .fini = world_end);

/* A good REQ that b has not seen, from an id that is gone. */
static struct crag_mad
sample_req(void)
{
	wire.lose[CRAG_MAD_REQ] = 1;
	destroy(&a, dial(RDMA_PS_TCP, QPN_A));
	run_for(MS);
	return last_mad(CRAG_MAD_REQ);
}

Test(rubbish, a_wrong_header_is_dropped_and_counted)
{
	const int header_bytes[] = {0, 1, 2, 3, 16, 17};

	sample_req();
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	for (int i = 0; i < 6; i++) {
		struct crag_cm_datagram datagram = wire.last[CRAG_MAD_REQ];

		datagram.bytes[header_bytes[i]] ^= 0x40;
		crag_cm_receive(b.cm, &datagram);
	}
	cr_assert_eq(COUNTER(b, drop_mad_malformed), 6);
	expect_silence();
}

static unsigned int
refusal_of(struct crag_mad req)
{
	unsigned int before = wire.sent[CRAG_MAD_REJ];

	inject(&req);
	cr_assert_eq(wire.sent[CRAG_MAD_REJ], before + 1);
	cr_assert_eq(last_mad(CRAG_MAD_REJ).transaction, req.transaction);
	return last_mad(CRAG_MAD_REJ).status;
}

Test(rubbish, a_request_that_makes_no_sense_is_refused)
{
	struct crag_mad good = sample_req(), bad[5] = {good, good, good, good, good};

	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	bad[0].mtu = 0;
	bad[1].transport = 2;
	bad[2].sender_gid.raw[15]++;
	bad[3].data[1] = 0x50;
	bad[4].service_id |= 1ull << 48;
	cr_assert_eq(refusal_of(bad[0]), CRAG_REJECT_MTU);
	cr_assert_eq(refusal_of(bad[1]), CRAG_REJECT_TRANSPORT);
	cr_assert_eq(refusal_of(bad[2]), CRAG_REJECT_GID);
	cr_assert_eq(refusal_of(bad[3]), CRAG_REJECT_NO_LISTENER);
	cr_assert_eq(refusal_of(bad[4]), CRAG_REJECT_NO_LISTENER);
	expect_silence();
}

Test(rubbish, a_peer_reaches_neither_the_loopback_nor_another_vlan)
{
	const struct crag_gid hidden[] = {crag_gid_from_ipv4("\x7f\0\0\1"), b.gids[GID_VLAN].gid};
	struct crag_mad req = sample_req();

	listen_on(&b, RDMA_PS_TCP, "127.0.0.1", PORT);
	listen_on(&b, RDMA_PS_TCP, "198.51.100.2", PORT);
	for (int i = 0; i < 2; i++) {
		crag_mad_put_ip_header(&req,
				       &(struct crag_mad_ip_header){req.sender_gid, hidden[i], 1});
		cr_assert_eq(refusal_of(req), CRAG_REJECT_NO_LISTENER);
	}
	wire.last[CRAG_MAD_REQ].vlan = 100;
	inject(&req);
	cr_assert_eq(COUNTER(b, drop_address), 1);
}

Test(rubbish, only_the_peer_can_end_a_connection)
{
	connect_pair();

	struct crag_mad dreq = last_mad(CRAG_MAD_RTU);

	dreq.type = CRAG_MAD_DREQ;
	inject(&dreq);
	cr_assert_eq(COUNTER(b, drop_mad_unexpected), 1, "it names another QP");
	dreq.qpn = last_mad(CRAG_MAD_REP).qpn;
	wire.last[CRAG_MAD_REQ].source.raw[15] = 9;
	inject(&dreq);
	cr_assert_eq(wire.sent[CRAG_MAD_DREP], 1, "an unknown DREQ is still answered");
	expect_silence();
}

Test(rubbish, a_flood_of_requests_takes_bounded_memory)
{
	struct crag_mad req = sample_req();

	cr_assert_eq(crag_cm_listen(listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT), 8), 0);
	for (req.sender_id = 1; req.sender_id <= 10000; req.sender_id++, req.qpn++)
		inject(&req);
	cr_assert_eq(crag_cm_id_count(b.cm), 1 + 8);
	cr_assert_eq(COUNTER(b, drop_mad_backlog), 10000 - 8);

	/* Those that the program turns away are remembered, but only so many. */
	for (; req.sender_id < 3 * CM_MAX_ORPHANS; req.sender_id++, req.qpn++) {
		crag_cm_id_destroy(
			crag_cm_take_event(&b.events.channel, &(struct crag_cm_owner){0}, &latest));
		inject(&req);
	}
	cr_assert_eq(crag_cm_id_count(b.cm), 1 + 8 + CM_MAX_ORPHANS);
}

Test(rubbish, a_request_beyond_the_backlog_gets_in_by_trying_again)
{
	cr_assert_eq(crag_cm_listen(listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT), 1), 0);

	struct crag_cm_id *first = dial(RDMA_PS_TCP, QPN_A), *second = dial(RDMA_PS_TCP, QPN_A + 1);

	run_for(MS);
	cr_assert_eq(COUNTER(b, drop_mad_backlog), 1);
	complete(first);
	complete(second);
}

/* Makes some call on the id, whether or not its state allows that. */
static void
meddle(struct host *host, struct crag_cm_id *id)
{
	const struct crag_cm_param param = {.qpn = world_random() % 16};
	int (*const plain[])(struct crag_cm_id *) = {crag_cm_establish, crag_cm_notify,
						     crag_cm_disconnect, crag_cm_resolve_route};
	int (*const with_param[])(struct crag_cm_id *, const struct crag_cm_param *) = {
		crag_cm_accept, crag_cm_accept, crag_cm_reject, crag_cm_connect};
	uint32_t choice = world_random() % 9;

	if (choice < 4)
		plain[choice](id);
	else if (choice < 8)
		with_param[choice - 4](id, &param);
	else
		destroy(host, id);
}

Test(rubbish, garbled_messages_and_stray_calls_leave_nothing_behind)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	listen_on(&b, RDMA_PS_UDP, "0.0.0.0", PORT);
	for (int round = 0; round < 400; round++) {
		dial(round % 4 ? RDMA_PS_TCP : RDMA_PS_UDP, round % 64);
		for (int i = 0; i < 100; i++) {
			struct crag_cm_datagram datagram =
				wire.last[CRAG_MAD_REQ + world_random() % 9];
			struct host *host = datagram.destination.raw[15] == 1 ? &a : &b;

			/* The type, or one of the fields. */
			datagram.bytes[i % 2 ? 17 : 28 + world_random() % 100] ^=
				1 << world_random() % 4;
			crag_cm_receive(host->cm, &datagram);
			run_for(world_random() % (20 * MS));
			for (int side = 0; side < 2; side++) {
				host = side ? &a : &b;
				for (struct crag_cm_id *id;
				     (id = fetch(host, &host->events, &latest));)
					meddle(host, id);
			}
		}
	}
	cr_assert(COUNTER(b, drop_mad_unexpected) && COUNTER(b, drop_mad_malformed) &&
		  COUNTER(a, cm_established));
	world_end();
	world_begin();
	part(connect_pair());
}
