/* SPDX-License-Identifier: BSD-3-Clause */
/* Services that saturate a host's link share it by their weights. */
#include <stdlib.h>

#include "sim.h"

#define MESSAGE (64 << 10)
#define DEPTH 64
#define MAX_QPS 8
#define SPAN (4 * SIM_MS)

static struct sim_host *near, *far;

static void
set_up(void)
{
	sim_begin(1);
	sim.network.gbps = 25;
	near = sim_host(1);
	far = sim_host(1);
}

TestSuite(weight, .init = set_up, .fini = sim_end);

/* Connections that keep bytes flowing from `near` to `far`. */
struct load {
	uint8_t weight; /* 0 for QPs of no service */
	unsigned int qps;
	enum ibv_mtu mtu;
	bool reads;
	struct sim_qp *requesters[MAX_QPS];
	struct sim_request request;
	uint64_t bytes;
};

static void
start(struct load *load, uint8_t lane)
{
	struct sim_host *client = load->reads ? far : near, *server = load->reads ? near : far;
	struct crag_service service = {.lane = lane, .weight = load->weight};
	struct sim_options options = sim_defaults();

	options.attr.path_mtu = load->mtu ?: IBV_MTU_4096;
	load->request = (struct sim_request){
		.opcode = load->reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		.local = {sim_piece(sim_buffer(client, SIM_MAPPED, MESSAGE), 0, MESSAGE)},
		.remote = sim_piece(sim_buffer(server, SIM_MAPPED, MESSAGE), 0, MESSAGE)};
	for (unsigned int i = 0; i < load->qps; i++) {
		struct sim_pair pair = sim_connect(client, server, &options);

		if (load->weight) {
			crag_qp_set_service(&pair.a->qp, service);
			crag_qp_set_service(&pair.b->qp, service);
		}
		load->requesters[i] = pair.a;
		for (int n = 0; n < DEPTH; n++)
			sim_post(pair.a, &load->request);
	}
}

static void
keep_up(struct load *load)
{
	struct crag_cqe cqe;

	for (unsigned int i = 0; i < load->qps; i++) {
		while (sim_poll(load->requesters[i]->send_cq, &cqe)) {
			sim_equal(cqe.status, IBV_WC_SUCCESS);
			load->bytes += MESSAGE;
			sim_post(load->requesters[i], &load->request);
		}
	}
}

/* The first load has the link to itself for a while, which must be no disadvantage to it later. */
static void
expect_ratio(struct load first, struct load second, double expected)
{
	start(&first, 1);
	for (uint64_t end = sim.now + SPAN / 2; sim.now < end; sim_step())
		keep_up(&first);
	first.bytes = 0;
	start(&second, 2);
	for (uint64_t end = sim.now + 4 * SPAN; sim.now < end; sim_step()) {
		keep_up(&first);
		keep_up(&second);
	}

	double ratio = (double)first.bytes / (double)second.bytes;
	double gbps = (double)(first.bytes + second.bytes) * 8 / (4 * SPAN);

	cr_log_info("%.2f to 1, at %.1f Gb/s", ratio, gbps);
	sim_assert(ratio > 0.9 * expected && ratio < 1.1 * expected, "the ratio is %.2f", ratio);
	sim_assert(gbps > 0.9 * sim.network.gbps, "together they have %.1f Gb/s", gbps);
}

Test(weight, three_to_one)
{
	expect_ratio((struct load){.weight = 3, .qps = 1}, (struct load){.weight = 1, .qps = 1}, 3);
}

Test(weight, more_connections_gain_nothing)
{
	expect_ratio((struct load){.weight = 3, .qps = 1}, (struct load){.weight = 1, .qps = 8}, 3);
}

Test(weight, larger_packets_gain_nothing)
{
	expect_ratio((struct load){.weight = 75, .qps = 2, .mtu = IBV_MTU_2048},
		     (struct load){.weight = 25, .qps = 2}, 3);
}

Test(weight, read_responses_count)
{
	expect_ratio((struct load){.weight = 3, .qps = 1, .reads = true},
		     (struct load){.weight = 1, .qps = 1}, 3);
}

Test(weight, all_other_traffic_together_has_weight_one)
{
	expect_ratio((struct load){.qps = 4}, (struct load){.weight = 3, .qps = 1}, 1.0 / 3);
}

Test(weight, the_vlan_priority_outlasts_a_new_route_but_not_a_reset)
{
	struct sim_options options = sim_defaults();
	struct crag_qp *qp = &sim_connect(near, far, &options).a->qp;
	struct crag_qp_change route = {.request.mask = IBV_QP_AV, .from = IBV_QPS_RTS};
	struct crag_qp_change reset = {.request.mask = IBV_QP_STATE, .from = IBV_QPS_RTS};

	crag_route_init(&route.route, &(struct crag_route_config){.vlan = 100, .priority = 1});
	crag_qp_set_service(qp, (struct crag_service){.lane = 1, .weight = 2, .priority = 5});
	sim_equal(crag_qp_modify(qp, &route), 0);
	sim_equal(crag_get16(qp->route.bytes + 14), 5 << 13 | 100);

	sim_equal(crag_qp_modify(qp, &reset), 0);
	free(reset.responses);
	route.from = IBV_QPS_RESET;
	sim_equal(crag_qp_modify(qp, &route), 0);
	sim_equal(crag_get16(qp->route.bytes + 14), 1 << 13 | 100);
}
