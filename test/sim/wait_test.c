/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP that is held up names the reason, and goes on when the reason has gone. */
#include "roce/sched/invariants.h"
#include "roce/sched/wait.h"
#include "story.h"

static void
set_up(void)
{
	sim_begin(1);
}

TestSuite(wait, .init = set_up, .fini = sim_end);

static void
await_state(const char *name)
{
	sim_await(!strcmp(crag_qp_wait_name(crag_qp_wait(&story.a->qp)), name), SIM_MS);
}

Test(wait, a_write_waits_for_its_neighbour_and_then_for_its_ack)
{
	story_begin(NULL, SIM_MAPPED);
	sim_equal(crag_qp_wait(&story.a->qp), CRAG_WAIT_TURN);
	await_state("idle");

	uint64_t hop = atomic_exchange(&story.b->host->hop.word, CRAG_HOP_RESOLVING);

	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	sim_run(SIM_MS);
	sim_equal(crag_qp_wait(&story.a->qp), CRAG_WAIT_NEIGHBOUR);
	story.b->host->hop.word = hop;
	await_state("ack");
	story_complete(1);
	sim_equal(crag_qp_wait(&story.a->qp), CRAG_WAIT_IDLE);
}

Test(wait, a_silent_peer_fills_the_window_and_is_probed)
{
	story_begin(NULL, SIM_MAPPED);
	story.b->host->paused_until = sim.now + 2 * SIM_MS;
	story_post(IBV_WR_RDMA_WRITE, 0, STORY_BUFFER);
	story_post(IBV_WR_RDMA_WRITE, 0, STORY_BUFFER);
	await_state("window");
	sim_equal(story.logged, CRAG_WINDOW_MAX);
	sim_run(SIM_MS / 2);
	await_state("probe");
	story_complete(2);
}

Test(wait, a_send_without_a_receive_waits_out_the_rnr_timer)
{
	story_begin(NULL, SIM_MAPPED);
	story_post(IBV_WR_SEND, 0, 8);
	await_state("rnr-timer");
	story_receive(0, 8);
	story_complete(1);
}

Test(wait, a_read_holds_up_a_fence_and_a_read_beyond_the_depth)
{
	struct sim_options options = sim_defaults();

	options.attr.max_rd_atomic = 1;
	story_begin(&options, SIM_MAPPED);

	struct sim_request fenced = story_request(IBV_WR_RDMA_WRITE, 0, 8);

	fenced.flags = IBV_SEND_FENCE;
	story_post(IBV_WR_RDMA_READ, 0, 8);
	story_post(IBV_WR_RDMA_READ, 0, 8);
	sim_post(story.a, &fenced);
	await_state("rd-atomic");
	sim_equal(story_count(CRAG_READ_REQUEST), 1);
	await_state("fence");
	sim_equal(story_count(CRAG_WRITE_ONLY), 0);
	story_complete(3);
}

Test(wait, marks_make_a_qp_wait_for_its_rate)
{
	story_begin(NULL, SIM_MAPPED);
	sim.network.always_mark = true;
	for (int i = 0; i < 8; i++)
		story_post(IBV_WR_RDMA_WRITE, 0, STORY_BUFFER);
	await_state("rate");
	sim_check(sim_counter(story.a->host, rp_cnp_handled));
	story_complete(8);
}

Test(wait, relayed_memory_waits_for_the_client)
{
	story_begin(NULL, SIM_RELAYED);
	story.a->host->client_stopped = true;
	story_post(IBV_WR_RDMA_WRITE, 0, MTU);
	await_state("memory");
	story.a->host->client_stopped = false;
	story_complete(1);
}

Test(wait, a_failed_qp_says_so)
{
	story_begin(NULL, SIM_MAPPED);

	struct sim_request bad = story_request(IBV_WR_RDMA_WRITE, 0, 8);

	bad.local[0].lkey ^= 1;
	sim_post(story.a, &bad);
	sim_expect(story.a->send_cq, IBV_WC_LOC_PROT_ERR);
	sim_equal(crag_qp_wait(&story.a->qp), CRAG_WAIT_ERROR);
}

Test(wait, the_invariants_notice_a_stray_cursor_and_a_lost_timer)
{
	story_begin(NULL, SIM_MAPPED);
	story_post(IBV_WR_RDMA_WRITE, 0, 8);
	await_state("ack");

	struct crag_qp *qp = &story.a->qp;

	sim_check(!crag_qp_check(qp));
	qp->sq.acked++;
	sim_check(crag_qp_check(qp));
	qp->sq.acked--;
	crag_timer_cancel(&qp->worker->wheel, &qp->timer);
	sim_check(crag_qp_check(qp));
}
