/* SPDX-License-Identifier: BSD-3-Clause */
/* Far more QPs than an engine watches: no request is overlooked, and an idle QP costs nothing. */
#include "sim.h"

#define QPS 200
#define DEPTH 4
#define SIZE 64

static struct end {
	struct sim_qp *qp;
	struct sim_request request;
	uint32_t completed;
} ends[2 * QPS];

static void
connect_all(void)
{
	struct sim_host *a = sim_host(1), *b = sim_host(1);
	struct crag_sge here = sim_piece(sim_buffer(a, SIM_MAPPED, SIZE), 0, SIZE);
	struct crag_sge there = sim_piece(sim_buffer(b, SIM_MAPPED, SIZE), 0, SIZE);
	struct sim_options options = sim_defaults();

	options.depth = DEPTH;
	for (int i = 0; i < QPS; i++) {
		struct sim_pair pair = sim_connect(a, b, &options);

		ends[i] = (struct end){pair.a, {.local = {here}, .remote = there}, 0};
		ends[QPS + i] = (struct end){pair.b, {.local = {there}, .remote = here}, 0};
	}
	sim_run(SIM_MS);
}

static bool
all_complete(void)
{
	struct crag_cqe cqe;
	bool all = true;

	for (struct end *end = ends; end < ends + 2 * QPS; end++) {
		for (; sim_poll(end->qp->send_cq, &cqe); end->completed++)
			sim_equal(cqe.status, IBV_WC_SUCCESS);
		all &= end->completed == end->qp->posted;
	}
	return all;
}

Test(many_qps, every_request_completes_whenever_it_is_posted)
{
	sim_for_seeds(4) {
		connect_all();
		sim.network.loss = run % 2 ? 0.01 : 0;
		for (int round = 0; round < 1000; round++) {
			for (uint32_t n = sim_below(64); n; n--) {
				struct end *end = &ends[sim_below(2 * QPS)];

				end->request.opcode =
					sim_chance(0.2) ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
				if (end->qp->posted - end->completed < DEPTH)
					sim_post(end->qp, &end->request);
			}
			sim_step();
			if (!all_complete() && round % 100 == 99)
				sim_await(all_complete(), 1000 * SIM_MS);
		}
	}
}

Test(many_qps, a_qp_whose_message_is_acknowledged_leaves_no_timer_and_takes_no_turn)
{
	sim_for_seeds(1) {
		connect_all();
		for (int i = 0; i < QPS; i++)
			sim_post(ends[i].qp, &ends[i].request);
		sim_await(all_complete(), 10 * SIM_MS);

		const struct crag_worker *worker = ends->qp->qp.worker;

		sim_check(worker->wheel.count <= CRAG_WATCHED_QPS);
		sim_run(100 * SIM_MS);
		sim_check(!worker->wheel.count && !worker->runnable);
	}
}
