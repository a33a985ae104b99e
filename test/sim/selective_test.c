/* SPDX-License-Identifier: BSD-3-Clause */
/* Selective repeat: the agreement, what is resent, the order of READs, and what may be held. */
#include <stdlib.h>

#include "roce/selective/hold.h"
#include "roce/wire/build.h"
#include "story.h"

static void
set_up(void)
{
	sim_begin(1);
	sim.selective = true;
}

TestSuite(selective, .init = set_up, .fini = sim_end);

static void
restart(void)
{
	sim_end();
	set_up();
}

static void
write_once(void)
{
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	story_delivers(0, 8);
	story_complete(1);
}

/* The next request has PSN 1. */
static void
begin_agreed(enum sim_way way)
{
	story_begin(NULL, way);
	write_once();
	sim_await(story.a->qp.req.scheme, SIM_MS);
}

static void
check_resent(unsigned int requests, unsigned int responses)
{
	story_check();
	sim_equal(sim_counter(NULL, retransmitted_packets), requests);
	sim_equal(sim_counter(NULL, replayed_responses), responses);
	sim_equal(sim_counter(NULL, early_resends) + sim_counter(NULL, local_ack_timeout_err), 0);
	sim_equal(story.a->qp.resent + story.b->qp.resent, requests + responses);
	sim_equal(story.a->qp.worker->sr.held + story.b->qp.worker->sr.held, 0);
	sim_equal(story.a->qp.worker->sr.boards, 0);
}

Test(selective, one_offer_and_one_sack_agree_and_a_clean_link_then_sees_only_roce)
{
	static const uint8_t head[] = {1, 0x4c, 1, 3, 0, 0, 0, 0};
	struct crag_packet offer;

	story_begin(NULL, SIM_MAPPED);
	sim_run(SIM_MS);
	sim_equal(story.logged, 0);
	for (int i = 0; i < 20; i++) {
		story_post(i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0, 100 * MTU);
		story_complete(1);
	}
	story_delivers(0, 100 * MTU);
	check_resent(0, 0);
	sim_equal(story_count(STORY_OFFER), 1);
	sim_equal(story_count(STORY_SACK), 1);
	sim_equal(story_count(STORY_PROBE) + sim_counter(NULL, drop_stale_response), 0);
	sim_check(story.a->qp.agreed && story.b->qp.agreed);

	sim_equal(crag_packet_parse(story.first_frame, story.first_length, &offer),
		  CRAG_PARSE_ROCE);
	sim_check(offer.opcode == 0x64 && offer.qpn == 1 && offer.size == 256);
	sim_check(!memcmp(offer.payload, head, sizeof(head)));
	sim_equal(crag_get32(offer.payload + 36), 0x024352);
	sim_equal(crag_get32(offer.payload + 40), story.b->qp.entry.number);
	sim_equal(crag_get32(offer.payload + 44), story.a->qp.entry.number);
	sim_equal(crag_get32(offer.payload + 48), story.first_psn);
}

Test(selective, a_peer_that_does_not_agree_gets_a_few_offers_and_else_standard_roce)
{
	story_begin(NULL, SIM_MAPPED);
	story.b->host->shared.congestion.selective_repeat = false;
	for (int i = 0; i < 40; i++) {
		write_once();
		sim_run(50 * SIM_MS);
	}
	story_lose(CRAG_WRITE_MIDDLE, 42, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 8 * MTU);
	story_complete(1);
	sim_equal(story_count(STORY_OFFER), 8);
	sim_equal(story_count(STORY_PROBE) + story_count(STORY_SACK), 0);
	sim_equal(sim_counter(NULL, retransmitted_packets), 6);
	sim_check(!story.a->qp.agreed && !story.b->qp.agreed);
}

Test(selective, lost_offers_and_answers_are_repeated)
{
	story_begin(NULL, SIM_MAPPED);
	story_lose(STORY_OFFER, STORY_ANY, 2);
	story_lose(STORY_SACK, STORY_ANY, 1);
	while (!story.a->qp.req.scheme) {
		sim_check(sim.now - sim.start < 30 * SIM_MS);
		write_once();
	}
	sim_equal(story_count(STORY_OFFER), 4);
}

/* Delivers the first frame again, with one byte of it changed. */
static void
inject_first(struct sim_host *to, unsigned int offset, uint8_t flip)
{
	uint8_t frame[CRAG_MAX_FRAME];

	memcpy(frame, story.first_frame, story.first_length);
	frame[CRAG_ETH_LEN + offset] ^= flip;
	crag_packet_seal(frame + CRAG_ETH_LEN, CRAG_NET_IPV4,
			 story.first_length - CRAG_ETH_LEN - CRAG_ICRC_LEN);
	sim_network_inject(to, frame, story.first_length, 0);
	sim_run(50 * SIM_US);
}

Test(selective, only_the_peers_own_offer_is_taken)
{
	enum {
		SOURCE = 15,
		QKEY = 40,
		MAD = 48
	};
	static const unsigned int offsets[] = {SOURCE,	 QKEY,	   MAD + 3,  MAD + 39,
					       MAD + 43, MAD + 47, MAD + 49, MAD + 52};

	story_begin(NULL, SIM_MAPPED);
	story_lose(STORY_OFFER, STORY_ANY, 1);
	write_once();
	for (size_t i = 0; i < sizeof(offsets) / sizeof(*offsets); i++)
		inject_first(story.b->host, offsets[i], 0x80);
	inject_first(story.a->host, 0, 0);
	sim_check(!story.a->qp.agreed && !story.b->qp.agreed);
	/* With another nonce it is an offer of an earlier use of the QP. */
	inject_first(story.b->host, MAD + 56, 1);
	sim_check(story_count(STORY_SACK) == 1 && !story.a->qp.agreed);
	inject_first(story.b->host, 0, 0);
	sim_check(story.a->qp.agreed);
}

Test(selective, only_what_is_lost_is_resent)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		enum crag_operation lost;
		uint32_t psn, times, requests, responses;
	} cases[] = {
		{IBV_WR_RDMA_WRITE, CRAG_WRITE_FIRST, 1, 1, 1, 0},
		{IBV_WR_RDMA_WRITE, CRAG_WRITE_MIDDLE, 30, 3, 3, 0},
		{IBV_WR_RDMA_WRITE, CRAG_WRITE_LAST, 200, 1, 1, 0},
		{IBV_WR_RDMA_WRITE, CRAG_ACK, STORY_ANY, 1000, 0, 0},
		{IBV_WR_SEND, CRAG_SEND_FIRST, 1, 2, 2, 0},
		{IBV_WR_SEND, CRAG_SEND_LAST, 100, 1, 1, 0},
		{IBV_WR_RDMA_READ, CRAG_READ_REQUEST, 1, 2, 2, 0},
		{IBV_WR_RDMA_READ, CRAG_READ_REQUEST, 165, 1, 1, 0},
		{IBV_WR_RDMA_READ, CRAG_READ_MIDDLE, 30, 2, 2, 2},
		{IBV_WR_RDMA_READ, CRAG_READ_LAST, 200, 1, 1, 1},
	};

	for (size_t i = 0; i < SIM_WAYS * sizeof(cases) / sizeof(*cases); i++, restart()) {
		__auto_type story_case = &cases[i / SIM_WAYS];
		struct crag_cqe cqe;

		sim.seed = i;
		begin_agreed(i % SIM_WAYS);
		story_lose(story_case->lost, story_case->psn, story_case->times);
		for (uint32_t offset = 0; offset < 200 * MTU; offset += 100 * MTU) {
			story_receive(offset, 100 * MTU);
			story_post(story_case->opcode, offset, 100 * MTU);
		}
		(story_case->opcode == IBV_WR_RDMA_READ ? story_fetches
							: story_delivers)(0, 200 * MTU);
		sim_check(story_complete(2) < 2 * SIM_MS);
		while (sim_poll(story.b->receives.cq, &cqe))
			sim_equal(cqe.status, IBV_WC_SUCCESS);
		check_resent(story_case->requests, story_case->responses);
	}
}

Test(selective, under_loss_a_read_request_has_a_twin_that_is_not_answered_again)
{
	begin_agreed(SIM_MAPPED);
	for (uint32_t psn = 10; psn < 13; psn++)
		story_lose(CRAG_READ_MIDDLE, psn, 1);
	/* The window of 256 holds this one back until the loss is known. */
	story_lose(CRAG_READ_REQUEST, 1 + 2 * 200 + 64, 1);
	for (int i = 0; i < 3; i++)
		story_post(IBV_WR_RDMA_READ, 0, 200 * MTU);
	story_fetches(0, 200 * MTU);
	story_complete(3);
	sim_check(!story.rules[3].times && sim_counter(NULL, duplicate_request) > 1);
	check_resent(1, 3);
}

Test(selective, a_lost_atomic_result_is_repeated_and_the_atomic_is_not)
{
	uint64_t start, seen;

	begin_agreed(SIM_MAPPED);
	memcpy(&start, story.remote->bytes, sizeof(start));
	story_lose(CRAG_ATOMIC_ACK, 2, 1);
	for (uint32_t i = 0; i < 4; i++) {
		struct sim_request add = story_request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);

		add.local[0] = sim_piece(story.local, 64 + 8 * i, 8);
		sim_post(story.a, &add);
	}
	story_complete(4);
	for (size_t i = 0; i < 4; i++) {
		memcpy(&seen, story.local->bytes + 64 + 8 * i, sizeof(seen));
		sim_equal(seen, start + i);
	}
	sim_equal(sim_counter(NULL, rx_atomic_requests), 4);
	sim_equal(sim_counter(NULL, replayed_responses), 1);
}

/* As a program does that reads a version, the data, and the version again. */
Test(selective, no_read_sees_newer_memory_than_a_later_one)
{
	enum {
		READS = 100
	};
	uint64_t changed = 0;

	sim_end();
	sim_for_seeds(30) {
		uint64_t seen[READS];
		struct crag_cqe cqe;

		sim.selective = true;
		begin_agreed(sim_below(SIM_WAYS));
		sim.network.loss = sim.network.reordering = sim.network.duplication = 0.1;
		for (uint32_t i = 0; i < READS; i++) {
			struct sim_request read = story_request(IBV_WR_RDMA_READ, 0, 8);

			read.local[0] = sim_piece(story.local, 8 * i, 8);
			read.unsignalled = i + 1 < READS;
			sim_post(story.a, &read);
		}
		sim_await((memcpy(story.remote->bytes, &sim.now, 8),
			   sim_poll(story.a->send_cq, &cqe)),
			  200 * SIM_MS);
		memcpy(seen, story.local->bytes, sizeof(seen));
		for (int i = 1; i < READS; i++)
			sim_assert(seen[i - 1] <= seen[i], "READ %d saw newer memory than the next",
				   i - 1);
		changed += sim_counter(NULL, sr_changed_responses);
	}
	cr_expect(changed);
}

Test(selective, nothing_behind_a_hole_takes_effect_before_it)
{
	begin_agreed(SIM_MAPPED);
	story_lose(CRAG_WRITE_ONLY, 1, 1);
	story_post(IBV_WR_RDMA_WRITE, 1000, 8);
	story_post(IBV_WR_RDMA_WRITE, 2000, 8);
	sim_await(story.b->qp.held, SIM_MS);
	sim_buffer_check(story.remote, 0, STORY_BUFFER);
	story_delivers(1000, 8);
	story_delivers(2000, 8);
	story_complete(2);
	check_resent(1, 0);
}

Test(selective, a_held_request_that_is_refused_fails_in_its_turn)
{
	struct sim_request bad;

	begin_agreed(SIM_MAPPED);
	bad = story_request(IBV_WR_RDMA_WRITE, 0, 8);
	bad.remote.lkey++;
	story_lose(CRAG_WRITE_ONLY, 1, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	sim_post(story.a, &bad);
	story_post(IBV_WR_RDMA_WRITE, 1000, 8);
	story_complete(1);
	sim_expect(story.a->send_cq, IBV_WC_REM_ACCESS_ERR);
	sim_expect(story.a->send_cq, IBV_WC_WR_FLUSH_ERR);
	check_resent(1, 0);
}

Test(selective, what_was_held_behind_a_send_without_a_receive_is_sent_again)
{
	begin_agreed(SIM_MAPPED);
	story_lose(CRAG_SEND_ONLY, 1, 1);
	story_post(IBV_WR_SEND, 1000, 8);
	story_post(IBV_WR_RDMA_WRITE, 2000, 10 * MTU);
	sim_await(sim_counter(NULL, rnr_nak_retry_err) == 3, SIM_MS);
	sim_check(story.b->qp.held == 10 && !story.b->qp.worker->sr.held);
	story_receive(1000, 8);
	story_delivers(1000, 8);
	story_delivers(2000, 10 * MTU);
	story_complete(2);
	sim_expect(story.b->receives.cq, IBV_WC_SUCCESS);
	story_check();
}

static void
reset(struct sim_qp *end)
{
	struct crag_qp_change change = {.request = {.mask = IBV_QP_STATE,
						    .attr.state = IBV_QPS_RESET,
						    .sq_position = end->posted},
					.from = end->qp.state};

	sim_equal(crag_qp_modify(&end->qp, &change), 0);
	free(change.responses);
}

static void
hold_ten(void)
{
	begin_agreed(SIM_MAPPED);
	story.doomed[1] = true;
	story_post(IBV_WR_RDMA_WRITE, 0, 11 * MTU);
	sim_await(story.b->qp.held == 10, SIM_MS);
}

static void
check_all_returned(void)
{
	const struct crag_qp *qp = &story.b->qp;
	unsigned int spares = 0;

	sim_equal(qp->worker->sr.held + qp->tenant->held, 0);
	for (const struct crag_held *held = qp->worker->sr.spares; held; held = held->next_spare)
		spares++;
	sim_equal(spares, SIM_SPARE_BUFFERS);
}

Test(selective, a_reset_frees_what_is_held_and_ends_the_agreement)
{
	hold_ten();
	reset(story.a);
	reset(story.b);
	check_all_returned();
	sim_check(!story.a->qp.selective && !story.b->qp.selective && !story.a->qp.req.scheme);
}

Test(selective, what_a_silent_peer_has_left_is_dropped_in_time)
{
	hold_ten();
	reset(story.a);
	sim_run(240 * SIM_MS);
	sim_check(story.b->qp.worker->sr.held);
	sim_run(20 * SIM_MS);
	check_all_returned();
}

Test(selective, what_was_sent_before_a_reset_is_not_executed_after_it)
{
	struct sim_options options = sim_defaults();

	begin_agreed(SIM_MAPPED);
	story.doomed[1] = true;
	story_post(IBV_WR_RDMA_WRITE, 1000, 8);
	story_post(IBV_WR_RDMA_WRITE, 2000, 8);
	sim_await(story.b->qp.held, SIM_MS);
	reset(story.a);
	story.doomed[1] = false;
	story_lose(STORY_OFFER, STORY_ANY, 2);
	options.psn = story.first_psn + 1;
	sim_start(story.a, story.b, &options);
	for (uint32_t offset = 3000; offset <= 4000; offset += 1000) {
		story_post(IBV_WR_RDMA_WRITE, offset, 8);
		story_delivers(offset, 8);
		sim_check(story_complete(1) < 10 * SIM_MS);
	}
	story_check();
}

Test(selective, a_responder_that_was_reset_alone_is_understood_without_a_timeout)
{
	struct sim_options options = sim_defaults();

	begin_agreed(SIM_MAPPED);
	story_lose(CRAG_READ_ONLY, 1, 1);
	story_post(IBV_WR_RDMA_READ, 0, 8);
	sim_await(story_count(CRAG_READ_ONLY), SIM_MS);
	story.remote->model[0] = ++story.remote->bytes[0];
	story_complete(1);
	sim_equal(sim_counter(NULL, sr_changed_responses), 1);

	reset(story.b);
	options.psn = story.first_psn + 2;
	sim_start(story.b, story.a, &options);
	story_lose(CRAG_READ_MIDDLE, 5, 1);
	story_post(IBV_WR_RDMA_READ, 0, 10 * MTU);
	story_fetches(0, 10 * MTU);
	sim_check(story_complete(1) < 2 * SIM_MS);
	story_check();
}

Test(selective, a_probe_whose_answer_was_lost_measures_nothing_later)
{
	begin_agreed(SIM_MAPPED);
	story_lose(STORY_SACK, STORY_ANY, 1);
	story.a->qp.selective |= CRAG_SR_PROBE_DUE;
	write_once();
	sim_run(20 * SIM_MS);
	story_lose(CRAG_WRITE_FIRST, 2, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 4 * MTU);
	story_complete(1);
	sim_check(story.a->qp.req.round_trip < 100 * SIM_US);
}

Test(selective, a_peer_that_only_sends_rnr_naks_gets_a_few_offers_too)
{
	story_begin(NULL, SIM_MAPPED);
	story.b->host->shared.congestion.selective_repeat = false;
	story_post(IBV_WR_SEND, 0, 8);
	sim_run(30 * SIM_MS);
	sim_equal(sim_counter(NULL, sr_offers), 5);
}

Test(selective, without_a_scoreboard_a_qp_goes_back_n)
{
	begin_agreed(SIM_MAPPED);
	story.a->qp.tenant->boards = UINT16_MAX;
	story_lose(CRAG_WRITE_MIDDLE, 5, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 200 * MTU);
	story_delivers(0, 200 * MTU);
	sim_check(story_complete(1) < SIM_MS);
	story_check();
	sim_check(sim_counter(NULL, retransmitted_packets) < 200);
}

/* Sends an early packet at each of the PSNs that follow the expected one. */
static void
flood(struct sim_pair pair, uint32_t count)
{
	const struct crag_route *route = &pair.a->qp.route;
	uint32_t length = CRAG_BTH_LEN + CRAG_ICRC_LEN;
	uint8_t frame[128];

	for (uint32_t i = 1; i <= count; i++) {
		crag_route_write(route, 0, frame, length);
		crag_put_bth(frame + route->bth,
			     (struct crag_bth){pair.b->qp.entry.number, pair.b->qp.resp.psn + i,
					       CRAG_SEND_ONLY, false, false},
			     CRAG_PKEY, 0);
		crag_packet_seal(frame + route->l3, route->network,
				 route->bth - route->l3 + CRAG_BTH_LEN);
		sim_network_inject(pair.b->host, frame, route->bth + length, 0);
	}
	sim_await(TAILQ_EMPTY(&pair.b->host->inbox), SIM_MS);
}

Test(selective, a_peer_cannot_make_a_qp_a_user_or_an_engine_hold_more_than_its_limit)
{
	begin_agreed(SIM_MAPPED);

	const struct crag_selective_worker *worker = &story.b->qp.worker->sr;
	struct sim_options options = sim_defaults();

	for (options.user = 0; options.user < SIM_USERS; options.user++) {
		uint32_t before = worker->held;

		for (int i = 0; i < 4; i++) {
			struct sim_pair pair = sim_connect(story.a->host, story.b->host, &options);

			sim_post(pair.a, &(struct sim_request){.opcode = IBV_WR_RDMA_WRITE});
			sim_expect(pair.a->send_cq, IBV_WC_SUCCESS);
			flood(pair, 9000);
			sim_check(pair.b->qp.held < CRAG_SPAN_MAX);
		}
		sim_equal(worker->held - before, options.user < 2 ? CRAG_HELD_BY_USER : 0);
	}
	sim_check(worker->held == CRAG_HELD_BY_ENGINE && !worker->spares);
	/* A QP that can hold nothing still recovers. */
	story_lose(CRAG_WRITE_MIDDLE, 5, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 20 * MTU);
	story_delivers(0, 20 * MTU);
	sim_check(story_complete(1) < 2 * SIM_MS);
	story_check();
}
