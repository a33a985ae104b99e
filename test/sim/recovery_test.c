/* SPDX-License-Identifier: BSD-3-Clause */
/* What the transport does about one particular loss, and how long that takes. */
#include "roce/rc/recovery.h"
#include "story.h"

#define TIMEOUT_NS (4096ull << 14)
/* Two early resends, with round trips of about 12 us. */
#define SOON SIM_MS

static void
set_up(void)
{
	sim_begin(1);
}

TestSuite(recovery, .init = set_up, .fini = sim_end);

/* The first exchange, which has PSN 0, measures the round trip. */
static void
begin_warm(void)
{
	story_begin(NULL, SIM_MAPPED);
	story_post(IBV_WR_RDMA_WRITE, 0, 0);
	story_complete(1);
}

static void
write_four_packets_soon(uint64_t lost)
{
	story_post(IBV_WR_RDMA_WRITE, 0, 4 * MTU);
	story_delivers(0, 4 * MTU);
	sim_check(story_complete(1) < SOON);
	sim_equal(sim.tally.lost, lost);
	story_check();
}

Test(recovery, a_gap_draws_one_nak_and_the_message_resumes_there)
{
	begin_warm();
	story_lose(CRAG_WRITE_MIDDLE, 2, 1);
	write_four_packets_soon(1);
	sim_equal(sim_counter(NULL, packet_seq_err), 1);
	sim_equal(sim_counter(NULL, retransmitted_packets), 3);
	sim_equal(sim_counter(NULL, early_resends), 0);
	sim_equal(story_count(CRAG_WRITE_FIRST), 1);
}

Test(recovery, a_lost_last_packet_costs_no_timeout)
{
	begin_warm();
	story_lose(CRAG_WRITE_LAST, 4, 1);
	write_four_packets_soon(1);
}

Test(recovery, a_lost_ack_costs_no_timeout)
{
	begin_warm();
	story_lose(CRAG_ACK, 4, 1);
	write_four_packets_soon(1);
	sim_equal(sim_counter(NULL, rx_write_requests), 2);
}

Test(recovery, a_lost_nak_costs_no_timeout)
{
	begin_warm();
	story_lose(CRAG_WRITE_MIDDLE, 2, 1);
	story_lose(CRAG_ACK, 2, 1);
	write_four_packets_soon(2);
}

Test(recovery, a_lost_resend_costs_no_timeout)
{
	begin_warm();
	story_lose(CRAG_WRITE_MIDDLE, 2, 3);
	write_four_packets_soon(3);
}

Test(recovery, a_nak_is_enough_to_measure_the_first_round_trip)
{
	story_begin(NULL, SIM_MAPPED);
	story_lose(CRAG_WRITE_FIRST, 0, 2);
	write_four_packets_soon(2);
}

Test(recovery, a_lost_first_exchange_costs_no_timeout)
{
	story_begin(NULL, SIM_MAPPED);
	story_lose(CRAG_WRITE_ONLY, 0, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	sim_check(story_complete(1) < 2 * SOON);
}

Test(recovery, a_lost_resend_draws_another_nak_but_only_three)
{
	begin_warm();
	story_lose(CRAG_WRITE_MIDDLE, 2, 4);
	story_post(IBV_WR_RDMA_WRITE, 0, 4 * MTU);
	sim_check(story_complete(1) < 100 * SIM_US);
	sim_equal(sim_counter(NULL, packet_seq_err), 4);
	sim_equal(sim_counter(NULL, early_resends), 0);
	story_lose(CRAG_WRITE_MIDDLE, 6, 6);
	story_post(IBV_WR_RDMA_WRITE, 0, 4 * MTU);
	story_complete(1);
	sim_equal(sim_counter(NULL, packet_seq_err), 4 + 4 + 1);
}

/* Other responders send one NAK for a gap, whatever follows. */
Test(recovery, a_lost_nak_that_is_never_repeated_costs_no_timeout)
{
	begin_warm();
	story_lose(CRAG_WRITE_MIDDLE, 3, 1);
	story_lose(CRAG_ACK, 3, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 8 * MTU);
	story_delivers(0, 8 * MTU);
	sim_await(sim.tally.lost == 2, SOON);
	story.b->qp.resp.naks_left = 0;
	sim_check(story_complete(1) < 2 * SOON);
	story_check();
}

Test(recovery, a_slow_peer_costs_single_packets_and_not_the_window)
{
	begin_warm();
	story.b->host->paused_until = sim.now + 3 * SIM_MS;
	story_post(IBV_WR_RDMA_WRITE, 0, 200 * MTU);
	story_complete(1);
	sim_check(sim_counter(NULL, early_resends) >= 3);
	sim_check(sim_counter(NULL, duplicate_request) <= sim_counter(NULL, early_resends));
}

Test(recovery, nothing_counts_as_retransmitted_on_a_link_that_loses_nothing)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_ATOMIC_FETCH_AND_ADD};
	uint64_t early = 0;

	for (int round = 0; round < 30; round++) {
		begin_warm();
		for (int i = 0; i < 20; i++) {
			uint32_t kind = sim_below(3);

			story_post(opcodes[kind], 0, kind == 2 ? 8 : sim_below(100 * MTU));
		}
		for (int i = 0; i < 20; i++) {
			sim.hosts[sim_below(2)]->paused_until = sim.now + sim_below(3 * SIM_MS);
			story_complete(1);
		}
		early += sim_counter(NULL, early_resends);
		sim_equal(sim_counter(NULL, retransmitted_packets), 0);
		sim_end();
		sim_begin(round);
	}
	sim_check(early > 30);
}

Test(recovery, without_early_resends_a_lost_last_packet_waits_for_the_timeout)
{
	begin_warm();
	story.a->host->shared.congestion.early_resend = false;
	story_lose(CRAG_WRITE_LAST, 4, 1);
	story_post(IBV_WR_RDMA_WRITE, 0, 4 * MTU);
	story_delivers(0, 4 * MTU);
	sim_await(sim.tally.lost, SOON);
	/* As after a stall. */
	crag_recovery_postpone(&story.a->qp, SOON);
	crag_recovery_timer(&story.a->qp);
	sim_check(story_complete(1) >= TIMEOUT_NS);
	sim_equal(sim_counter(NULL, early_resends), 0);
	story_check();
}

Test(recovery, repeated_tail_losses_do_not_lengthen_the_wait)
{
	uint64_t total = 0;

	begin_warm();
	sim.network.loss = 0.1;
	for (int i = 0; i < 2000; i++) {
		story_post(IBV_WR_RDMA_WRITE, 0, 0);
		total += story_complete(1);
	}
	sim_check(sim.tally.lost > 300);
	sim_assert(total / sim.tally.lost < SOON, "a loss cost %lu ns", total / sim.tally.lost);
	sim_equal(sim_counter(NULL, local_ack_timeout_err), 0);
}

static uint64_t
early_resends_in_exchanges(unsigned int count, uint64_t stall)
{
	uint64_t before = sim_counter(NULL, early_resends);

	for (unsigned int i = 0; i < count; i++) {
		story.b->host->paused_until = i % 4 ? 0 : sim.now + stall;
		story_post(IBV_WR_RDMA_WRITE, 0, 0);
		story_complete(1);
	}
	return sim_counter(NULL, early_resends) - before;
}

Test(recovery, early_resends_end_when_the_path_is_only_longer)
{
	for (uint64_t delay = 110 * SIM_US; delay < 2 * SIM_MS; delay += delay / 16) {
		begin_warm();
		sim.network.delay = delay;
		sim_check(early_resends_in_exchanges(4, 0));
		sim_equal(early_resends_in_exchanges(10, 0), 0);
		sim_end();
		set_up();
	}
}

Test(recovery, early_resends_end_when_the_peer_often_loses_its_core)
{
	begin_warm();
	sim_check(early_resends_in_exchanges(20, 3 * SIM_MS));
	sim_equal(early_resends_in_exchanges(100, 3 * SIM_MS), 0);
}

Test(recovery, n_retries_are_n_plus_one_sends_a_timeout_apart)
{
	for (unsigned int retries = 0; retries <= 7; retries++) {
		struct sim_options options = sim_defaults();

		options.attr.retry_cnt = retries;
		story_begin(&options, SIM_MAPPED);
		story_lose(CRAG_WRITE_ONLY, 0, 100);
		story_post(IBV_WR_RDMA_WRITE, 0, 8);
		sim_expect(story.a->send_cq, IBV_WC_RETRY_EXC_ERR);
		sim_equal(story.logged - sim_counter(story.a->host, early_resends), retries + 1);

		uint64_t last = story.log[0].time;
		unsigned int apart = 0;

		for (unsigned int i = 1; i < story.logged; i++) {
			if (story.log[i].time - last - TIMEOUT_NS < 30 * SIM_US) {
				last = story.log[i].time;
				apart++;
			}
		}
		sim_equal(apart, retries);
		sim_equal(story.a->qp.state, IBV_QPS_ERR);
	}
}

/* The peer has announced a restart that takes that many timeouts, and hears nothing. */
static void
write_to_absent_peer(unsigned int retries, unsigned int timeouts)
{
	struct sim_options options = sim_defaults();

	options.attr.retry_cnt = retries;
	story_begin(&options, SIM_MAPPED);
	story.b->host->hop.away_until = sim.now + timeouts * TIMEOUT_NS + TIMEOUT_NS / 2;
	sim.network.loss = 1;
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
}

Test(recovery, a_peer_that_is_announced_away_costs_no_retry)
{
	write_to_absent_peer(0, 20);
	sim_await(sim_counter(NULL, local_ack_timeout_err) == 19, 20 * TIMEOUT_NS);
	sim_run(TIMEOUT_NS / 2);
	sim.network.loss = 0;
	story_delivers(0, 8);
	story_complete(1);
	story_check();
}

Test(recovery, all_retries_are_left_when_an_announced_absence_ends)
{
	write_to_absent_peer(3, 10);

	uint64_t start = sim.now;

	sim_expect(story.a->send_cq, IBV_WC_RETRY_EXC_ERR);
	sim_equal((sim.now - start) / TIMEOUT_NS, 10 + 3 + 1);
}

Test(recovery, early_resends_spend_no_retries)
{
	begin_warm();
	sim.network.loss = 1;
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	story_post(IBV_WR_RDMA_WRITE, 8, 8);

	uint64_t start = sim.now;

	sim_expect(story.a->send_cq, IBV_WC_RETRY_EXC_ERR);
	sim_equal((sim.now - start) / TIMEOUT_NS, 8);
	sim_check(sim_counter(NULL, early_resends) - 5 < 10);
	sim_expect(story.a->send_cq, IBV_WC_WR_FLUSH_ERR);
}

Test(recovery, n_rnr_retries_are_n_plus_one_sends)
{
	for (unsigned int retries = 0; retries < 7; retries++) {
		struct sim_options options = sim_defaults();

		options.attr.rnr_retry = retries;
		story_begin(&options, SIM_MAPPED);
		story_post(IBV_WR_SEND, 0, 8);
		sim_expect(story.a->send_cq, IBV_WC_RNR_RETRY_EXC_ERR);
		sim_equal(story_count(CRAG_SEND_ONLY), retries + 1);
	}
}

Test(recovery, each_message_has_all_the_rnr_retries)
{
	struct sim_options options = sim_defaults();

	options.attr.rnr_retry = 1;
	story_begin(&options, SIM_MAPPED);
	for (unsigned int naks = 1; naks <= 3; naks++) {
		story_post(IBV_WR_SEND, 0, 8);
		sim_await(sim_counter(NULL, rnr_nak_retry_err) == naks, SOON);
		story_receive(0, 8);
		story_complete(1);
	}
}

Test(recovery, an_rnr_nak_is_waited_out_for_the_time_of_its_code)
{
	static const uint32_t micros[32] = {
		655360, 10,    20,    30,    40,    60,	    80,	    120,    160,    240,   320,
		480,	640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240, 15360,
		20480,	30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520};

	for (unsigned int code = 0; code < 32; code++) {
		struct sim_options options = sim_defaults();

		options.attr.min_rnr_timer = code;
		story_begin(&options, SIM_MAPPED);
		story.a->qp.attr.min_rnr_timer = 31 - code;
		story_post(IBV_WR_SEND, 0, 8);
		sim_await(story.logged == 2, SOON);
		story_receive(0, 8);
		story_complete(1);
		sim_equal(story.log[1].syndrome, CRAG_AETH_RNR | code);

		uint64_t waited = story.log[2].time - story.log[1].time - sim.network.delay;

		sim_assert(waited - micros[code] * SIM_US < 30 * SIM_US, "code %u took %lu ns",
			   code, waited);
		sim_end();
		sim_begin(code);
	}
}

Test(recovery, a_write_with_immediate_resumes_at_its_last_packet_after_rnr)
{
	begin_warm();
	story_post(IBV_WR_RDMA_WRITE_WITH_IMM, 0, 3 * MTU);
	story_delivers(0, 3 * MTU);
	sim_await(sim_counter(NULL, rnr_nak_retry_err) == 20, 10 * SOON);
	story_receive(0, 0);
	story_complete(1);
	sim_equal(sim_expect(story.b->receives.cq, IBV_WC_SUCCESS).byte_len, 3 * MTU);
	sim_equal(story_count(CRAG_WRITE_FIRST) + story_count(CRAG_WRITE_MIDDLE), 2);
	story_check();
}

Test(recovery, what_followed_an_rnr_nak_is_resent_if_a_duplicate_gets_through)
{
	struct sim_options options = sim_defaults();

	options.attr.min_rnr_timer = 20;
	story_begin(&options, SIM_MAPPED);
	story_post(IBV_WR_SEND, 0, 8);
	story_post(IBV_WR_RDMA_WRITE, 8, 8);
	sim_await(sim_counter(NULL, rnr_nak_retry_err), SOON);
	story_receive(0, 8);
	story_repeat_first();
	sim_check(story_complete(2) < SOON);
	sim_equal(sim_counter(NULL, early_resends), 0);
}

Test(recovery, an_ack_beyond_an_unanswered_read_is_an_implied_nak)
{
	story_begin(NULL, SIM_MAPPED);
	story_lose(CRAG_READ_ONLY, 0, 1);
	story_post(IBV_WR_RDMA_READ, 0, 100);
	story_post(IBV_WR_RDMA_WRITE, 100, 100);
	story_fetches(0, 100);
	story_delivers(100, 100);
	sim_check(story_complete(2) < 100 * SIM_US);
	sim_equal(sim_counter(NULL, implied_nak_seq_err), 1);
	sim_equal(sim_counter(NULL, rx_write_requests), 1);
	story_check();
}

/* Soft-RoCE would take such an ACK for the answer, and complete the request without its bytes. */
Test(recovery, the_ack_of_a_duplicate_names_no_read_or_atomic)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD};

	for (size_t i = 0; i < 2; i++) {
		begin_warm();
		story_post(IBV_WR_RDMA_WRITE, 0, 8);
		story_post(opcodes[i], 0, 8);
		story_complete(2);

		unsigned int before = story.logged;

		story_repeat_first();
		sim_run(SOON);
		sim_equal(story.logged, before + 1);
		sim_equal(story.log[before].operation, CRAG_ACK);
		sim_equal(story.log[before].psn, 1);
	}
}

Test(recovery, only_the_tail_of_a_read_is_asked_for_again)
{
	story_begin(NULL, SIM_MAPPED);
	story_lose(CRAG_READ_MIDDLE, 5, 1);
	story_post(IBV_WR_RDMA_READ, 0, 8 * MTU - 1);
	story_fetches(0, 8 * MTU - 1);
	story_complete(1);
	sim_equal(story.logged, 1 + 8 + 1 + 3);
	sim_check(story.log[9].operation == CRAG_READ_REQUEST && story.log[9].psn == 5);
	sim_check(story.log[10].operation == CRAG_READ_FIRST && story.log[10].psn == 5);
	sim_equal(sim_counter(NULL, rx_read_requests), 1);
	story_check();
}

Test(recovery, an_early_resend_of_a_read_skips_nothing_that_is_missing)
{
	begin_warm();
	story_lose(CRAG_READ_MIDDLE, 7, 1);
	story_lose(CRAG_READ_LAST, 8, 1);
	story_post(IBV_WR_RDMA_READ, 0, 8 * MTU);
	story_fetches(0, 8 * MTU);
	sim_check(story_complete(1) < SOON);
	sim_equal(story_count(CRAG_READ_REQUEST), 2);
	sim_check(story.log[11].operation == CRAG_READ_REQUEST && story.log[11].psn == 7);
	story_check();
}

static void
post_with_psn(uint32_t psn, struct sim_request request)
{
	struct crag_qp_change change = {
		.request = {.mask = IBV_QP_SQ_PSN, .attr.sq_psn = story.first_psn + psn},
		.from = IBV_QPS_RTS,
	};

	sim_equal(crag_qp_modify(&story.a->qp, &change), 0);
	sim_post(story.a, &request);
}

Test(recovery, a_duplicate_of_another_kind_than_its_original_is_ignored)
{
	story_begin(NULL, SIM_MAPPED);

	struct sim_request other = story_request(IBV_WR_ATOMIC_WRITE, 0, 8);

	other.flags = IBV_SEND_INLINE;
	story_post(IBV_WR_RDMA_READ, 0, 8 * MTU);
	story_complete(1);
	post_with_psn(0, story_request(IBV_WR_RDMA_READ, 0, MTU));
	story_complete(1);

	uint64_t answered = story.b->qp.tx.packets;

	/* This lies within the first READ, but beyond the end of its replay. */
	post_with_psn(5, other);
	sim_run(SOON);
	sim_equal(story.b->qp.tx.packets, answered);
}

Test(recovery, an_atomic_is_answered_again_but_not_run_again)
{
	for (enum sim_way way = 0; way < SIM_WAYS; way++) {
		story_begin(NULL, way);
		story_lose(CRAG_ATOMIC_ACK, 0, 2);
		for (uint32_t i = 0; i < 16; i++) {
			struct sim_request add = story_request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);

			add.local[0].addr += 8 * i;
			sim_post(story.a, &add);
			((uint64_t *)story.local->model)[i] = (*(uint64_t *)story.remote->model)++;
		}
		story_complete(16);
		sim_check(story_count(CRAG_FETCH_ADD) > 32);
		story_check();
	}
}

Test(recovery, no_ack_overtakes_a_read_response)
{
	uint32_t next = 0;

	story_begin(NULL, SIM_MAPPED);
	story_post(IBV_WR_RDMA_READ, 0, 200 * MTU);
	story_post(IBV_WR_RDMA_WRITE, 200 * MTU, 8);
	story_complete(2);
	for (unsigned int i = 0; i < story.logged; i++)
		if (story.log[i].is_response)
			sim_equal(story.log[i].psn, next++);
	sim_equal(next, 201);
	/* The WRITE did arrive while the responses were still leaving. */
	sim_equal(story.log[story.logged - 2].operation, CRAG_READ_LAST);
}

/*
 * Its opcode makes a SEND's last packet pass for a middle one, which holds more than the message.
 */
Test(recovery, a_corrupt_packet_changes_nothing_beyond_a_receives_length)
{
	for (enum sim_way way = 0; way < SIM_WAYS; way++) {
		story_begin(NULL, way);
		story_receive(0, 8 * MTU);
		story_lose(CRAG_SEND_LAST, 1, 1);
		story_post(IBV_WR_SEND, 0, MTU + 8);
		sim_await(story.b->qp.resp.offset, SOON);

		uint8_t *bth = story.first_frame + story.a->qp.route.bth;

		bth[0] = CRAG_RC | CRAG_SEND_MIDDLE;
		crag_put32(bth + 8, (story.first_psn + 1) & CRAG_24_BITS);
		story_repeat_first();
		story_complete(1);
		sim_equal(sim_expect(story.b->receives.cq, IBV_WC_SUCCESS).byte_len, MTU + 8);
		sim_equal(sim_counter(story.b->host, rx_icrc_encapsulated), 1);
		story_delivers(0, MTU + 8);
		story_check();
	}
}
