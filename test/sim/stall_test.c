/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client that does not serve its relay holds up its own QPs, for as long as it likes, and no
 * other.
 */
#include <stdlib.h>

#include "story.h"

#define LONGER_THAN_ALL_RETRIES (1500 * SIM_MS)

TestSuite(stall, .fini = sim_end);

static void
begin(const struct sim_options *options)
{
	sim_begin(1);
	story_begin(options, SIM_RELAYED);
}

static void
expect_silence(struct sim_cq *cq, uint64_t ns)
{
	struct crag_cqe cqe;

	sim_run(ns);
	sim_check(!sim_poll(cq, &cqe));
}

static void
move(struct sim_qp *end, enum ibv_qp_state state)
{
	struct crag_qp_change change = {.request = {.mask = IBV_QP_STATE, .attr.state = state},
					.from = end->qp.state};

	sim_equal(crag_qp_modify(&end->qp, &change), 0);
	free(change.responses);
}

static void
expect_another_qp_works(void)
{
	struct sim_options options = sim_defaults();
	struct sim_pair other = sim_connect(story.a->host, story.b->host, &options);
	struct sim_buffer *source = sim_buffer(story.a->host, SIM_MAPPED, MTU);
	struct sim_buffer *target = sim_buffer(story.b->host, SIM_PINNED, MTU);

	if (!target->region.bank)
		target = sim_buffer(story.b->host, SIM_MAPPED, MTU);
	sim_post(other.a, &(struct sim_request){.opcode = IBV_WR_RDMA_WRITE,
						.local = {sim_piece(source, 0, MTU)},
						.remote = sim_piece(target, 0, MTU)});
	sim_expect(other.a->send_cq, IBV_WC_SUCCESS);
	sim_check(!memcmp(target->bytes, source->bytes, MTU));
}

static void
outlast(enum ibv_wr_opcode opcode, bool requester_stops)
{
	struct sim_host *slow = requester_stops ? story.a->host : story.b->host;

	slow->client_stopped = true;
	if (opcode == IBV_WR_SEND)
		story_receive(0, 8 * MTU);
	story_post(opcode, 0, 8 * MTU);
	expect_silence(story.a->send_cq, LONGER_THAN_ALL_RETRIES);
	expect_silence(story.b->receives.cq, 0);
	expect_another_qp_works();
	slow->client_stopped = false;
	story_complete(1);
	if (opcode == IBV_WR_SEND)
		sim_expect(story.b->receives.cq, IBV_WC_SUCCESS);
	(opcode == IBV_WR_RDMA_READ ? story_fetches : story_delivers)(0, 8 * MTU);
	story_check();
}

Test(stall, no_request_completes_before_its_bytes_or_fails_for_waiting)
{
	const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ};

	for (int i = 0; i < 6; i++, sim_end()) {
		begin(NULL);
		outlast(opcodes[i / 2], i % 2);
	}
}

Test(stall, a_store_of_another_way_waits_behind_a_relayed_one)
{
	begin(NULL);

	struct sim_buffer *flag = sim_buffer(story.b->host, SIM_MAPPED, 8);
	struct sim_request raise = story_request(IBV_WR_RDMA_WRITE, 0, 8);

	raise.remote = sim_piece(flag, 0, 8);
	story.b->host->client_stopped = true;
	story_post(IBV_WR_RDMA_WRITE, 0, 100);
	sim_post(story.a, &raise);
	expect_silence(story.a->send_cq, SIM_MS);
	sim_buffer_check(flag, 0, 8);
	story.b->host->client_stopped = false;
	story_complete(2);
	sim_check(!memcmp(flag->bytes, story.local->bytes, 8));
}

Test(stall, a_receive_is_flushed_only_when_the_client_has_stopped_copying)
{
	begin(NULL);
	story.b->host->client_stopped = true;
	story_receive(0, 100);
	story_post(IBV_WR_SEND, 0, 100);
	sim_await(story.b->qp.stall, SIM_MS);
	move(story.b, IBV_QPS_ERR);
	expect_silence(story.b->receives.cq, SIM_MS);
	story.b->host->client_stopped = false;
	sim_expect(story.b->receives.cq, IBV_WC_WR_FLUSH_ERR);
	sim_expect(story.a->send_cq, IBV_WC_RETRY_EXC_ERR);
}

Test(stall, a_qp_that_is_reset_acknowledges_nothing_that_it_had_not_stored)
{
	begin(NULL);
	story.b->host->client_stopped = true;
	story_post(IBV_WR_RDMA_WRITE, 0, 100);
	sim_await(story.b->qp.stall, SIM_MS);
	story.b->qp.worker->burst.room = CRAG_BURST;
	move(story.b, IBV_QPS_RESET);
	story.b->host->client_stopped = false;
	sim_expect(story.a->send_cq, IBV_WC_RETRY_EXC_ERR);
	sim_equal(story.b->qp.worker->stall_count, 0);
}

Test(stall, an_invalidation_completes_after_the_stores_that_its_key_allowed)
{
	struct sim_options options = sim_defaults();

	begin(&options);

	struct sim_qp *other = sim_connect(story.b->host, story.a->host, &options).a;
	struct crag_window *window = sim_window(story.remote, story.b->qp.entry.number);
	struct sim_request write = story_request(IBV_WR_RDMA_WRITE, 0, 100);

	write.remote.lkey = window->key;
	story.b->host->client_stopped = true;
	sim_post(story.a, &write);
	sim_await(story.b->qp.stall, SIM_MS);
	sim_post(other, &(struct sim_request){.opcode = IBV_WR_LOCAL_INV, .imm = window->key});
	expect_silence(other->send_cq, SIM_MS);
	story.b->host->client_stopped = false;
	sim_expect(other->send_cq, IBV_WC_SUCCESS);
	story_delivers(0, 100);
	sim_buffer_check(story.remote, 0, 100);
}

Test(stall, atomics_exclude_each_other_across_the_ways)
{
	struct sim_options options = sim_defaults();

	begin(&options);

	struct sim_qp *other = sim_connect(story.a->host, story.b->host, &options).a;
	struct sim_buffer *alias = sim_buffer(story.b->host, SIM_MAPPED, 8);
	struct sim_request add = story_request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	uint64_t *word = (uint64_t *)story.remote->bytes, before = *word;

	alias->region.direct = story.remote->bytes;
	add.remote = sim_piece(alias, 0, 8);
	for (int i = 0; i < 100; i++) {
		story_post(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
		sim_post(other, &add);
	}
	story_complete(100);
	for (int i = 0; i < 100; i++)
		sim_expect(other->send_cq, IBV_WC_SUCCESS);
	sim_equal(*word - before, 200);
}

Test(stall, a_flood_of_datagrams_takes_bounded_memory)
{
	struct sim_options options = sim_defaults();

	options.type = IBV_QPT_UD;
	sim_begin(1);
	story_begin(&options, SIM_MAPPED);

	struct crag_sge room =
		sim_piece(sim_buffer(story.b->host, SIM_RELAYED, 2 * MTU), 0, 2 * MTU);
	struct sim_request send = story_request(IBV_WR_SEND, 0, MTU);

	send.ah = sim_ah(story.a->host, story.b->host);
	send.qpn = story.b->qp.entry.number;
	send.qkey = SIM_QKEY;
	sim.network.filter = NULL;
	story.b->host->client_stopped = true;
	sim_post_receive(&story.b->receives, &room, 1);
	for (int i = 0; i < 5000; i++) {
		sim_post(story.a, &send);
		sim_expect(story.a->send_cq, IBV_WC_SUCCESS);
	}
	sim_check(sim_counter(NULL, drop_memory_stalled));
	story.b->host->client_stopped = false;
	sim_expect(story.b->receives.cq, IBV_WC_SUCCESS);
	sim_await(!story.b->qp.stall, SIM_MS);
}

Test(stall, an_xrc_srq_may_go_while_its_target_waits)
{
	struct sim_options options = sim_defaults();

	options.type = IBV_QPT_XRC_SEND;
	begin(&options);
	story.b->host->client_stopped = true;
	story_receive(0, 100);
	story_post(IBV_WR_SEND, 0, 100);
	sim_await(story.b->qp.stall, SIM_MS);
	crag_table_remove(&story.b->host->shared.srqs, &story.b->receives.rq->entry);
	story.b->host->client_stopped = false;
	expect_silence(story.b->receives.cq, SIM_MS);
	sim_check(!story.b->qp.stall);
}

Test(stall, qps_that_are_reset_leave_behind_only_what_is_in_the_ring)
{
	struct sim_options options = sim_defaults();

	options.attr.path_mtu = IBV_MTU_4096;
	begin(&options);
	story.b->host->client_stopped = true;
	for (int i = 0; i < 300; i++) {
		struct sim_pair pair = sim_connect(story.a->host, story.b->host, &options);
		struct sim_request write = story_request(IBV_WR_RDMA_WRITE, 0, 4096);

		sim_post(pair.a, &write);
		sim_await(pair.b->qp.stall, SIM_MS);
		move(pair.a, IBV_QPS_RESET);
		move(pair.b, IBV_QPS_RESET);
	}
	sim_step();
	sim_equal(story.b->qp.worker->stall_count, CRAG_RELAY_BYTES / 4096);
}

Test(stall, a_qp_that_is_reset_still_acknowledges_what_came_before_its_job)
{
	sim_begin(1);
	story_begin(NULL, SIM_MAPPED);

	struct crag_sge slow = sim_piece(sim_buffer(story.b->host, SIM_RELAYED, 100), 0, 100);
	struct crag_burst *burst = &story.b->qp.worker->burst;

	story.b->host->client_stopped = true;
	story.b->host->paused_until = sim.now + 50 * SIM_US;
	story_receive(0, 100);
	sim_post_receive(&story.b->receives, &slow, 1);
	story_post(IBV_WR_SEND, 0, 100);
	story_post(IBV_WR_SEND, 0, 100);
	sim_await(story.b->qp.stall, SIM_MS);
	burst->room = CRAG_BURST;
	move(story.b, IBV_QPS_RESET);
	sim_expect(story.b->receives.cq, IBV_WC_SUCCESS);
	sim_expect(story.b->receives.cq, IBV_WC_WR_FLUSH_ERR);
	sim_expect(story.a->send_cq, IBV_WC_SUCCESS);
	sim_expect(story.a->send_cq, IBV_WC_RETRY_EXC_ERR);
}

Test(stall, a_stopped_clients_atomic_holds_up_no_other_at_the_same_offset)
{
	struct sim_options options = sim_defaults();

	sim_begin(1);
	story_begin(&options, SIM_MAPPED);

	struct sim_qp *other = sim_connect(story.a->host, story.b->host, &options).a;
	struct sim_request add = story_request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);

	add.remote = sim_piece(sim_buffer(story.b->host, SIM_RELAYED, 8), 0, 8);
	story.b->host->client_stopped = true;
	sim_post(other, &add);
	expect_silence(other->send_cq, SIM_MS);
	story_post(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	story_complete(1);
}

Test(stall, a_qp_that_waits_for_its_own_send_keeps_its_peer_from_giving_up)
{
	begin(NULL);

	struct sim_request back = {.opcode = IBV_WR_RDMA_WRITE,
				   .local = {sim_piece(story.remote, MTU, 8)},
				   .remote = sim_piece(story.local, MTU, 8)};

	story.b->host->client_stopped = true;
	sim_post(story.b, &back);
	sim_await(story.b->qp.stall, SIM_MS);
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	expect_silence(story.a->send_cq, LONGER_THAN_ALL_RETRIES);
	story.b->host->client_stopped = false;
	story_complete(1);
	sim_expect(story.b->send_cq, IBV_WC_SUCCESS);
}

Test(stall, an_ack_that_waits_behind_a_slow_clients_work_costs_no_retry)
{
	enum {
		ATOMICS = 16
	};

	begin(NULL);

	struct sim_host *slow = story.b->host;
	struct sim_request back = {.opcode = IBV_WR_RDMA_WRITE,
				   .local = {sim_piece(sim_buffer(slow, SIM_MAPPED, 8), 0, 8)},
				   .remote = sim_piece(story.local, MTU, 8)};

	slow->client_stopped = true;
	for (int i = 0; i < ATOMICS; i++)
		story_post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8 * i, 8);
	sim_run(SIM_MS);
	sim_post(story.b, &back);
	for (int i = 0; i < 2 * ATOMICS; i++) {
		sim_run(100 * SIM_MS);
		sim_serve_relay(slow, 1);
	}
	slow->client_stopped = false;
	sim_expect(story.b->send_cq, IBV_WC_SUCCESS);
	story_complete(ATOMICS);
}
