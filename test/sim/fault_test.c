/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory that is gone fails the request that meets it, on every way, and nothing later takes
 * effect.
 */
#include "story.h"

#define CUT (64 << 10)

/* Pinned pages never go. */
#define for_each_way(way)                                                                          \
	for (enum sim_way way = 0; (way) < SIM_PINNED && (sim_begin(way), true); (way)++, sim_end())

static void
expect_failure_then_flushes(enum ibv_wc_status status, unsigned int flushes)
{
	sim_expect(story.a->send_cq, status);
	while (flushes--)
		sim_expect(story.a->send_cq, IBV_WC_WR_FLUSH_ERR);
	sim_equal(story.a->qp.state, IBV_QPS_ERR);
}

/* The requests around the failing one use the same kind of memory, and then each other kind. */
static void
write_between_others(enum sim_way way, enum sim_way others, bool cut_source)
{
	story_begin(NULL, way);

	struct sim_buffer *other = sim_buffer(story.b->host, others, MTU);
	struct sim_request late = story_request(IBV_WR_RDMA_WRITE, 0, 100);

	late.remote = sim_piece(other, 0, 100);
	sim_buffer_cut(cut_source ? story.local : story.remote, CUT);
	story_post(IBV_WR_RDMA_WRITE, 0, 100);
	story_delivers(0, 100);
	story_post(IBV_WR_RDMA_WRITE, CUT, 100);
	sim_post(story.a, &late);
	story_post(IBV_WR_ATOMIC_FETCH_AND_ADD, 200, 8);
	story_post(IBV_WR_RDMA_READ, 300, 100);
	story_complete(1);
	expect_failure_then_flushes(cut_source ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR, 3);
	sim_equal(story.b->qp.state, cut_source ? IBV_QPS_RTS : IBV_QPS_ERR);
	story_check();
	sim_buffer_check(other, 0, MTU);
}

Test(fault, of_a_source)
{
	for_each_way(way)
		write_between_others(way, way, true);
}

Test(fault, of_a_write_target)
{
	for_each_way(way)
		for (enum sim_way others = 0; others < SIM_WAYS; others++)
			write_between_others(way, others, false);
}

Test(fault, in_the_middle_of_a_write)
{
	for_each_way(way) {
		story_begin(NULL, way);
		sim_buffer_cut(story.remote, CUT);
		story_post(IBV_WR_RDMA_WRITE, CUT - 4 * MTU, 8 * MTU);
		story_delivers(CUT - 4 * MTU, 4 * MTU);
		story_post(IBV_WR_RDMA_WRITE, 0, 100);
		expect_failure_then_flushes(IBV_WC_REM_ACCESS_ERR, 1);
		sim_equal(story.log[story.logged - 1].psn, 4);
		story_check();
	}
}

Test(fault, of_a_receive)
{
	for_each_way(way) {
		const uint32_t offsets[] = {0, CUT, 200};

		story_begin(NULL, way);
		sim_buffer_cut(story.remote, CUT);
		for (int i = 0; i < 3; i++) {
			story_receive(offsets[i], 100);
			story_post(IBV_WR_SEND, offsets[i], 100);
		}
		story_delivers(0, 100);
		story_complete(1);
		expect_failure_then_flushes(IBV_WC_REM_OP_ERR, 1);
		sim_equal(sim_expect(story.b->receives.cq, IBV_WC_SUCCESS).tag, 0);
		sim_equal(sim_expect(story.b->receives.cq, IBV_WC_LOC_PROT_ERR).tag, 1);
		sim_equal(sim_expect(story.b->receives.cq, IBV_WC_WR_FLUSH_ERR).tag, 2);
		story_check();
	}
}

static void
fetch_between_others(enum sim_way way, enum ibv_wr_opcode opcode, bool cut_local)
{
	story_begin(NULL, way);
	sim_buffer_cut(cut_local ? story.local : story.remote, CUT);
	story_post(IBV_WR_RDMA_READ, 0, 100);
	story_fetches(0, 100);
	story_complete(1);
	story_post(opcode, CUT, 8);
	story_post(IBV_WR_RDMA_READ, 200, 100);
	if (cut_local && opcode != IBV_WR_RDMA_READ)
		++*(uint64_t *)(story.remote->model + CUT);
	expect_failure_then_flushes(cut_local ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR, 1);
	story_check();
}

Test(fault, at_either_end_of_a_read_or_an_atomic)
{
	for_each_way(way) {
		for (int cut_local = 0; cut_local < 2; cut_local++) {
			fetch_between_others(way, IBV_WR_RDMA_READ, cut_local);
			fetch_between_others(way, IBV_WR_ATOMIC_FETCH_AND_ADD, cut_local);
		}
	}
}

Test(fault, keeps_a_later_send_from_invalidating)
{
	for_each_way(way) {
		story_begin(NULL, way);

		struct crag_window *window = sim_window(story.remote, story.b->qp.entry.number);
		struct sim_request send = story_request(IBV_WR_SEND_WITH_INV, 0, 8);

		send.imm = window->key;
		sim_buffer_cut(story.remote, CUT);
		story_receive(0, 8);
		story_post(IBV_WR_RDMA_WRITE, CUT, 100);
		sim_post(story.a, &send);
		expect_failure_then_flushes(IBV_WC_REM_ACCESS_ERR, 1);
		sim_check(window->region);
	}
}

Test(fault, keeps_a_later_local_request_from_running)
{
	for_each_way(way) {
		story_begin(NULL, way);

		struct crag_window *window = sim_window(story.local, story.a->qp.entry.number);

		sim_buffer_cut(story.local, CUT);
		story_post(IBV_WR_RDMA_WRITE, CUT, 100);
		sim_post(story.a,
			 &(struct sim_request){.opcode = IBV_WR_LOCAL_INV, .imm = window->key});
		expect_failure_then_flushes(IBV_WC_LOC_PROT_ERR, 1);
		sim_check(window->region);
	}
}

/* A program may unmap what has been read, and keep the region, as registration caches do. */
Test(fault, of_an_old_duplicate_read_ends_no_connection)
{
	for_each_way(way) {
		story_begin(NULL, way);
		story_post(IBV_WR_RDMA_READ, CUT, 100);
		story_fetches(CUT, 100);
		story_complete(1);
		sim_buffer_cut(story.remote, CUT);
		story_repeat_first();
		story_check();
		sim_equal(sim_counter(NULL, duplicate_request), 1);
		sim_equal(story_count(CRAG_READ_ONLY), 1);
		story_post(IBV_WR_RDMA_WRITE, 0, 0);
		story_complete(1);
	}
}

Test(fault, of_one_qp_spares_another_in_the_same_burst)
{
	for_each_way(way) {
		struct sim_options options = sim_defaults();

		story_begin(&options, way);

		struct sim_pair other = sim_connect(story.a->host, story.b->host, &options);
		struct sim_buffer *target = sim_buffer(story.b->host, way, MTU);
		struct sim_request write = story_request(IBV_WR_RDMA_WRITE, 0, 100);

		write.remote = sim_piece(target, 0, 100);
		memcpy(target->model, story.local->model, 100);
		sim_buffer_cut(story.remote, CUT);
		story_post(IBV_WR_RDMA_WRITE, CUT, 100);
		sim_post(other.a, &write);
		expect_failure_then_flushes(IBV_WC_REM_ACCESS_ERR, 0);
		sim_expect(other.a->send_cq, IBV_WC_SUCCESS);
		sim_buffer_check(target, 0, MTU);
	}
}
