/* SPDX-License-Identifier: BSD-3-Clause */
/* Every message lost, repeated or late, and peers that are slow or silent. */
#include "world.h"

TestSuite(loss, .init = world_begin, .fini = world_end);

static const enum crag_mad_type connection_messages[] = {CRAG_MAD_REQ, CRAG_MAD_REP, CRAG_MAD_RTU,
							 CRAG_MAD_DREQ, CRAG_MAD_DREP};

static void
connect_and_part_despite(uint32_t *mishaps)
{
	for (size_t i = 0; i < sizeof(connection_messages) / sizeof(*connection_messages); i++) {
		mishaps[connection_messages[i]] = 1;
		part(connect_pair());
		expect_silence();
		cr_assert_eq(mishaps[connection_messages[i]], 0);
	}
}

Test(loss, of_each_message_of_a_connection_changes_no_event)
{
	connect_and_part_despite(wire.lose);
	cr_assert_geq(COUNTER(a, cm_retries) + COUNTER(b, cm_retries), 5);
}

Test(loss, repeating_each_message_of_a_connection_changes_no_event)
{
	connect_and_part_despite(wire.repeat);
	cr_assert_eq(COUNTER(a, cm_retries) + COUNTER(b, cm_retries), 0);
}

Test(loss, a_rej_that_is_lost_or_repeated_rejects_once_with_its_data)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	wire.lose[CRAG_MAD_REJ] = wire.repeat[CRAG_MAD_REJ] = 1;
	dial(RDMA_PS_TCP, QPN_A);

	struct crag_cm_id *passive = expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	cr_assert_eq(
		crag_cm_reject(passive, &(struct crag_cm_param){.data = "busy", .data_size = 4}),
		0);
	destroy(&b, passive);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_PROGRAM);
	cr_assert_eq(latest.param.data_size, CRAG_CM_REJECT_DATA);
	cr_assert_arr_eq(latest.param.data, (char[CRAG_CM_REJECT_DATA]){"busy"},
			 CRAG_CM_REJECT_DATA);
	expect_silence();
}

Test(loss, a_lookup_survives_the_loss_and_the_repetition_of_both_messages)
{
	listen_on(&b, RDMA_PS_UDP, "0.0.0.0", PORT);
	for (int type = CRAG_MAD_SIDR_REQ; type <= CRAG_MAD_SIDR_REP; type++)
		wire.lose[type] = wire.repeat[type] = 1;
	dial(RDMA_PS_UDP, QPN_A);
	cr_assert_eq(crag_cm_accept(expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0),
				    &(struct crag_cm_param){.qpn = QPN_B}),
		     0);
	cr_assert_eq(latest.param.data_size, CRAG_CM_LOOKUP_DATA);
	expect(&a, RDMA_CM_EVENT_ESTABLISHED, 0);
	cr_assert_eq(latest.param.qpn, QPN_B);
	cr_assert_eq(latest.param.qkey, RDMA_UDP_QKEY);
	cr_assert_eq(latest.param.data_size, CRAG_CM_ANSWER_DATA);
	cr_assert_arr_eq(latest.ud.dgid, b.gids[GID_IPV4].gid.raw, 16);
	expect_silence();
}

Test(loss, mras_win_time_for_slow_programs_though_some_are_lost_or_repeated)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	wire.lose[CRAG_MAD_MRA] = wire.repeat[CRAG_MAD_MRA] = 1;

	struct crag_cm_id *active = dial(RDMA_PS_TCP, QPN_A);
	struct crag_cm_id *passive = expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	run_for(60 * SECOND);
	cr_assert_eq(crag_cm_accept(passive, &(struct crag_cm_param){.qpn = QPN_B}), 0);
	expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	run_for(60 * SECOND);
	cr_assert_eq(last_mad(CRAG_MAD_MRA).subject, CRAG_MAD_ABOUT_REP);
	cr_assert_eq(crag_cm_establish(active), 0);
	expect(&b, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect_silence();
}

Test(loss, a_program_that_never_answers_is_given_up_and_told_so)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	dial(RDMA_PS_TCP, QPN_A);

	struct crag_cm_id *passive = expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	expect(&a, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	expect(&b, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_TIMEOUT);
	cr_assert_eq(crag_cm_accept(passive, &(struct crag_cm_param){0}), -EINVAL);
}

static struct crag_cm_id *
accept_and_lose_every_rtu(void)
{
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	wire.lose[CRAG_MAD_RTU] = FOR_EVER;
	dial(RDMA_PS_TCP, QPN_A);

	struct crag_cm_id *passive = expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	cr_assert_eq(crag_cm_accept(passive, &(struct crag_cm_param){.qpn = QPN_B}), 0);
	cr_assert_eq(crag_cm_establish(expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0)), 0);
	return passive;
}

Test(loss, first_data_stands_in_for_the_rtu)
{
	struct crag_cm_id *passive = accept_and_lose_every_rtu();

	crag_cm_heard(b.cm, QPN_B, QPN_A + 1);
	cr_assert(!b.events.readable);
	crag_cm_heard(b.cm, QPN_B, QPN_A);
	expect(&b, RDMA_CM_EVENT_ESTABLISHED, 0);
	cr_assert_eq(crag_cm_notify(passive), -EISCONN);
	expect_silence();
	cr_assert_eq(wire.sent[CRAG_MAD_REP], 1);
}

Test(loss, without_rtu_or_data_both_sides_learn_of_the_failure)
{
	accept_and_lose_every_rtu();
	expect(&b, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	expect(&a, RDMA_CM_EVENT_REJECTED, CRAG_REJECT_TIMEOUT);
}

Test(loss, a_silent_peer_is_unreachable_within_eighty_seconds)
{
	wire.lose[CRAG_MAD_REQ] = wire.lose[CRAG_MAD_SIDR_REQ] = FOR_EVER;
	dial(RDMA_PS_TCP, QPN_A);
	dial(RDMA_PS_UDP, QPN_A);
	expect(&a, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	expect(&a, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	cr_assert_lt(now, 80 * SECOND);
	/* Eight quick tries stand in for the first. */
	cr_assert_eq(wire.sent[CRAG_MAD_REQ], last_mad(CRAG_MAD_REQ).cm_retries + 8);
	cr_assert_eq(COUNTER(a, cm_timeouts), 2);
	cr_assert_not_null(strstr(a.failure, "did not answer"));
}

/* Linux sends the last of its 16 tries after 15 times 4.295 s. */
Test(loss, each_message_of_a_connect_outlasts_the_outage_that_linux_does)
{
	const enum crag_mad_type types[] = {CRAG_MAD_REQ, CRAG_MAD_REP, CRAG_MAD_RTU};

	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
		struct crag_cm_event event;
		unsigned int established = 0;
		uint64_t start = now;

		wire.lose[types[i]] = FOR_EVER;
		dial(RDMA_PS_TCP, QPN_A + i);
		do {
			struct crag_cm_id *id = fetch(&b, &b.events, &event);

			wire.lose[types[i]] = now < start + 64430 * MS ? FOR_EVER : 0;
			if (id && event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
				crag_cm_accept(id, &(struct crag_cm_param){.qpn = QPN_B + i});
			established += id && event.type == RDMA_CM_EVENT_ESTABLISHED;
			if ((id = fetch(&a, &a.events, &event)))
				cr_assert_eq(crag_cm_establish(id), 0);
		} while (step(now + MS) || now < start + 80 * SECOND);
		cr_assert_eq(established, 1);
	}
}

Test(loss, connects_that_start_together_get_through_a_small_backlog)
{
	enum {
		CONNECTS = 1000,
		BACKLOG = 8
	};
	struct crag_cm_id *listener = create(&b, RDMA_PS_TCP), *id;
	union crag_cm_address any = address("0.0.0.0", PORT);
	unsigned int established = 0;
	struct crag_cm_event event;

	cr_assert_eq(crag_cm_bind(listener, &any), 0);
	cr_assert_eq(crag_cm_listen(listener, BACKLOG), 0);
	for (int i = 0; i < CONNECTS; i++)
		dial(RDMA_PS_TCP, QPN_A + i);
	while (established < CONNECTS && now < 80 * SECOND) {
		run_for(3 * MS);
		do
			id = fetch(&b, &b.events, &event);
		while (id && event.type != RDMA_CM_EVENT_CONNECT_REQUEST);
		if (id)
			crag_cm_accept(id, &(struct crag_cm_param){.qpn = QPN_B + event.id});
		while ((id = fetch(&a, &a.events, &event)))
			established += !crag_cm_establish(id);
	}
	cr_assert_eq(established, CONNECTS);
	cr_assert_gt(COUNTER(b, drop_mad_backlog), CONNECTS - BACKLOG - 1);
}

Test(loss, disconnecting_from_a_peer_that_is_gone_ends_within_ten_seconds)
{
	struct pair pair = connect_pair();

	wire.lose[CRAG_MAD_DREQ] = FOR_EVER;
	cr_assert_eq(crag_cm_disconnect(pair.active), 0);
	expect(&a, RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
	cr_assert_lt(now, 10 * SECOND);
	expect(&a, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
}

Test(loss, the_dreq_of_a_destroyed_id_is_still_repeated)
{
	struct pair pair = connect_pair();

	wire.lose[CRAG_MAD_DREQ] = 3;
	destroy(&a, pair.active);
	expect(&b, RDMA_CM_EVENT_DISCONNECTED, 0);
}

Test(loss, a_request_that_comes_again_after_its_connection_makes_no_other)
{
	struct pair pair = connect_pair();
	struct crag_mad req = last_mad(CRAG_MAD_REQ);

	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	inject(&req);
	part(pair);
	destroy(&b, pair.passive);
	inject(&req);
	cr_assert_eq(last_mad(CRAG_MAD_REJ).status, CRAG_REJECT_STALE);
	expect_silence();
}

struct tally {
	unsigned int requests, established, ended;
};

/* A program that accepts everything, and destroys an id when it has ended. */
static void
serve(struct host *host, struct tally *tally)
{
	struct crag_cm_event event;

	for (struct crag_cm_id *id; (id = fetch(host, &host->events, &event));) {
		if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
			tally->requests++;
			crag_cm_accept(id, &(struct crag_cm_param){.qpn = QPN_B + event.id});
		} else if (event.type == RDMA_CM_EVENT_CONNECT_RESPONSE) {
			tally->established += !crag_cm_establish(id);
			if (world_random() % 2)
				crag_cm_disconnect(id);
		} else if (event.type == RDMA_CM_EVENT_ESTABLISHED) {
			crag_cm_disconnect(id);
		} else {
			tally->ended++;
			destroy(host, id);
		}
	}
}

Test(loss, in_chaos_every_connection_is_made_once_and_ends_on_both_sides)
{
	enum {
		CONNECTIONS = 100
	};

	for (int seed = 1; seed <= 20; seed++) {
		struct tally active = {0}, passive = {0};

		world_end();
		world_seed(seed);
		world_begin();
		wire.chaos = 10;
		listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
		for (int i = 0; i < CONNECTIONS; i++)
			dial(RDMA_PS_TCP, QPN_A + i);
		for (uint64_t until = now + 300 * SECOND; step(until);) {
			serve(&a, &active);
			serve(&b, &passive);
		}
		cr_assert(passive.requests == CONNECTIONS && active.established == CONNECTIONS &&
				  active.ended == CONNECTIONS && passive.ended == CONNECTIONS,
			  "seed %d: %u requests, %u established, %u and %u ended", seed,
			  passive.requests, active.established, active.ended, passive.ended);
	}
}
