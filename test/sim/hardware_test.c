/* SPDX-License-Identifier: BSD-3-Clause */
/* Crag against a peer with the habits of hardware. */
#include "hardware.h"

#define LIMIT (500 * SIM_MS)

static void
begin(unsigned int own_depth, struct hardware_habits habits)
{
	struct sim_options options = sim_defaults();

	options.attr.max_rd_atomic = options.attr.max_dest_rd_atomic = own_depth;
	story_begin(&options, SIM_MAPPED);
	hardware_begin(habits);
}

static uint64_t *
word_at(const struct sim_buffer *buffer, uint32_t offset)
{
	return (uint64_t *)(buffer->model + offset);
}

/* Either side's request, with its effect on the models. */
static void
post(bool by_crag, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	const struct sim_buffer *near = by_crag ? story.local : story.remote;
	const struct sim_buffer *far = by_crag ? story.remote : story.local;

	(by_crag ? story_post : hardware_post)(opcode, offset, length);
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		*word_at(near, offset) = (*word_at(far, offset))++;
	else if (opcode == IBV_WR_RDMA_READ)
		memcpy(near->model + offset, far->model + offset, length);
	else
		memcpy(far->model + offset, near->model + offset, length);
}

static void
finish(unsigned int of_crag, unsigned int of_hardware)
{
	story_complete(of_crag);
	sim_await(hardware_tally.completed == of_hardware, LIMIT);
	story_check();
}

/* Both sides make 32 requests of every kind, each in 4 KiB of its own. */
static void
exchange_a_mix(void)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_ATOMIC_FETCH_AND_ADD};

	for (uint32_t i = 0; i < 64; i++) {
		uint32_t kind = sim_below(3);

		post(i % 2, opcodes[kind], i * 4096, kind == 2 ? 8 : sim_below(4097));
	}
	finish(32, 32);
}

Test(hardware, one_ack_completes_many_messages)
{
	sim_for_seeds(3) {
		begin(16, (struct hardware_habits){.ack_delay = 100 * SIM_US});
		for (uint32_t i = 0; i < 100; i++)
			post(true, IBV_WR_RDMA_WRITE, i * 2500, 2500);
		finish(100, 0);
		sim_check(hardware_tally.acks < 5);
		sim_equal(sim_counter(NULL, retransmitted_packets), 0);
	}
}

Test(hardware, credit_counts_are_acks_and_none_left_stops_nothing)
{
	sim_for_seeds(3) {
		uint32_t offset = 0;

		begin(16, (struct hardware_habits){.counts_credits = true});
		for (unsigned int receives = 1; receives <= 64; receives *= 4) {
			hardware_add_receives(receives);
			for (unsigned int i = 0; i <= receives; i++, offset += 1500)
				post(true, IBV_WR_SEND, offset, 1500);
			story_complete(receives);
			hardware_add_receives(1);
			story_complete(1);
		}
		hardware_add_receives(40000);
		post(true, IBV_WR_SEND, offset, 1);
		finish(1, 0);
		sim_check(sim_counter(NULL, rnr_nak_retry_err));
		sim_equal(sim_counter(NULL, local_ack_timeout_err), 0);
	}
}

Test(hardware, a_peer_may_round_its_depth_up)
{
	for (unsigned int depth = 1; depth <= 16; depth++) {
		sim_begin(depth);
		begin(depth, (struct hardware_habits){.depth = depth});
		for (uint32_t i = 0; i < 32; i++)
			post(false, IBV_WR_RDMA_READ, i * 8 * MTU, 8 * MTU);
		finish(0, 32);
		sim_check(hardware_tally.most_reads >= depth);
		sim_equal(hardware_tally.most_reads & (hardware_tally.most_reads - 1), 0);
		sim_end();
	}
}

/* UCX gives each end its own device's depth. The lost result has to be remembered too. */
Test(hardware, a_qp_with_the_advertised_depth_serves_a_peer_that_has_128)
{
	sim_for_seeds(1) {
		begin(CRAG_DEFAULT_RD_ATOMIC, (struct hardware_habits){.depth = 128});
		story_lose(CRAG_ATOMIC_ACK, 0, 1);
		for (uint32_t i = 0; i < 200; i++)
			post(false, IBV_WR_ATOMIC_FETCH_AND_ADD, i * 8, 8);
		finish(0, 200);
		sim_equal(hardware_tally.most_reads, 128);
	}
}

Test(hardware, a_read_in_many_requests_keeps_within_the_peers_depth)
{
	sim_for_seeds(3) {
		begin(2, (struct hardware_habits){.depth = 2, .read_delay = 50 * SIM_US});
		post(true, IBV_WR_RDMA_READ, 0, STORY_BUFFER);
		finish(1, 0);
		sim_equal(hardware_tally.most_reads, 2);
	}
}

Test(hardware, a_slow_read_is_asked_for_once_if_early_resends_are_off)
{
	sim_for_seeds(1) {
		begin(16, (struct hardware_habits){.depth = 16, .read_delay = 5 * SIM_MS});
		story.a->host->shared.congestion.early_resend = false;
		post(true, IBV_WR_RDMA_READ, 0, 8 * MTU);
		finish(1, 0);
		sim_equal(story_count(CRAG_READ_REQUEST), 1);
	}
}

/* Each repeat makes this peer start its fetch again, so the waits must come to exceed that. */
Test(hardware, early_resends_do_not_starve_a_slow_read)
{
	sim_for_seeds(1) {
		begin(16, (struct hardware_habits){.depth = 16, .read_delay = 5 * SIM_MS});
		for (uint32_t i = 0; i < 64; i++)
			post(true, IBV_WR_RDMA_READ, i * 4 * MTU, 4 * MTU);
		finish(64, 0);
		sim_check(sim_counter(NULL, early_resends));
		sim_equal(sim_counter(NULL, local_ack_timeout_err), 0);
	}
}

/* The peer's one NAK comes while a READ is unanswered. It then ignores all behind its gap. */
Test(hardware, reads_in_front_of_a_gap_are_asked_for_again_together)
{
	sim_for_seeds(1) {
		begin(16, (struct hardware_habits){.depth = 16});
		story_lose(CRAG_READ_ONLY, 0, 2);
		story_lose(CRAG_WRITE_ONLY, 12, 2);
		for (uint32_t i = 0; i < 14; i++)
			post(true, i < 12 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, i * 8, 8);
		sim_check(story_complete(14) < 2 * SIM_MS);
		story_check();
	}
}

Test(hardware, migreq_and_reserved_bits_are_ignored)
{
	sim_for_seeds(5) {
		begin(16, (struct hardware_habits){.sets_spare_bits = true, .depth = 16});
		exchange_a_mix();
		sim_equal(sim_counter(NULL, retransmitted_packets), 0);
		sim_equal(sim_counter(NULL, out_of_sequence), 0);
	}
}

Test(hardware, a_burst_with_no_window_gets_through_a_small_receive_ring)
{
	sim_for_seeds(3) {
		begin(16, (struct hardware_habits){0});
		story.a->host->ring = 128;
		story.a->host->frame_ns = 4000;
		for (int i = 0; i < 8; i++)
			post(false, IBV_WR_RDMA_WRITE, 0, STORY_BUFFER);
		finish(0, 8);
		sim_equal(hardware_tally.most_psns, 8 * STORY_BUFFER / MTU);
		sim_check(sim.tally.overflowed);
		sim_equal(sim_counter(NULL, rx_write_requests), 8);
	}
}

Test(hardware, all_habits_at_once_on_a_link_that_loses_and_repeats)
{
	sim_for_seeds(100) {
		unsigned int depth = 1 + sim_below(16);

		begin(depth, (struct hardware_habits){.ack_delay = sim_below(300) * SIM_US,
						      .read_delay = sim_below(300) * SIM_US,
						      .counts_credits = true,
						      .sets_spare_bits = true,
						      .depth = depth});
		sim.network.loss = 0.03;
		sim.network.duplication = 0.01;
		exchange_a_mix();
	}
}
