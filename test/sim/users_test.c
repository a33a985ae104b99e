/* SPDX-License-Identifier: BSD-3-Clause */
/* Users share an engine equally, however many QPs each has; and a user's QPs share its part. */
#include <stdlib.h>

#include "sim.h"

#define DEPTH 16
#define CROWD 200
#define SPAN (8 * SIM_MS)

static struct sim_host *near, *far;

static void
set_up(void)
{
	sim_begin(1);
	sim.network.gbps = 25;
	near = sim_host(1);
	far = sim_host(1);
}

TestSuite(users, .init = set_up, .fini = sim_end);

struct load {
	unsigned int qps;
	uint32_t size;
	struct sim_qp *requesters[CROWD];
	uint64_t messages[CROWD];
	struct sim_request request;
	uint64_t bytes;
};

static void
start(struct load *load, unsigned int user)
{
	struct sim_options options = sim_defaults();

	options.user = user;
	options.attr.path_mtu = IBV_MTU_4096;
	load->request = (struct sim_request){
		.opcode = IBV_WR_RDMA_WRITE,
		.local = {sim_piece(sim_buffer(near, SIM_MAPPED, load->size), 0, load->size)},
		.remote = sim_piece(sim_buffer(far, SIM_MAPPED, load->size), 0, load->size)};
	for (unsigned int i = 0; i < load->qps; i++) {
		load->requesters[i] = sim_connect(near, far, &options).a;
		for (int n = 0; n < DEPTH; n++)
			sim_post(load->requesters[i], &load->request);
	}
}

static void
keep_up(struct load *load)
{
	struct crag_cqe cqe;

	for (unsigned int i = 0; i < load->qps; i++) {
		while (sim_poll(load->requesters[i]->send_cq, &cqe)) {
			sim_equal(cqe.status, IBV_WC_SUCCESS);
			load->bytes += load->size;
			load->messages[i]++;
			sim_post(load->requesters[i], &load->request);
		}
	}
}

static void
expect_equal_shares(struct load *first, struct load *second)
{
	start(first, 0);
	start(second, 1);
	for (uint64_t end = sim.now + SPAN; sim.now < end; sim_step()) {
		keep_up(first);
		keep_up(second);
	}

	double ratio = (double)first->bytes / (double)second->bytes;

	sim_assert(ratio > 0.9 && ratio < 1.1, "the ratio is %.2f", ratio);
}

Test(users, one_qp_gets_as_much_as_another_users_crowd)
{
	struct load one = {.qps = 1, .size = 16 << 10}, crowd = {.qps = CROWD, .size = 16 << 10};

	expect_equal_shares(&one, &crowd);
}

Test(users, the_qps_of_a_crowd_take_turns)
{
	struct load few = {.qps = 3, .size = 16 << 10}, crowd = {.qps = 10, .size = 16 << 10};

	expect_equal_shares(&few, &crowd);
	for (unsigned int i = 1; i < crowd.qps; i++)
		sim_check(labs((long)crowd.messages[i] - (long)crowd.messages[0]) <= DEPTH);
}
