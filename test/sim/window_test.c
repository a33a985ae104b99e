/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams with selective repeat: its window under loss, distance and congestion, and its paths. */
#include <sys/param.h>

#include "scenes.h"

static void
set_up(void)
{
	sim_begin(1);
	sim.selective = true;
}

TestSuite(window, .init = set_up, .fini = sim_end);

static void
restart(void)
{
	sim_end();
	set_up();
}

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

Test(window, loss_and_skew_cost_little_and_only_what_is_lost_is_sent_twice)
{
	static const struct {
		struct sim_network network;
		double share, twice;
	} cases[] = {
		{{.delay = 50 * SIM_US, .gbps = 30}, 0.95, 0},
		{{.delay = 50 * SIM_US, .gbps = 30, .loss = 0.01}, 0.94, 0.015},
		{{.delay = 50 * SIM_US, .gbps = 30, .loss = 0.05}, 0.88, 0.06},
		{{.delay = 50 * SIM_US, .gbps = 30, .paths = 8, .skew = 50 * SIM_US}, 0.9, 0.02},
	};

	for (size_t i = 0; i < 2 * sizeof(cases) / sizeof(*cases); i++, restart()) {
		sim.network = cases[i / 2].network;

		double share = scene_path(opcodes[i % 2], 100 * SIM_MS).share;
		double twice = (double)(i % 2 ? sim_counter(NULL, replayed_responses)
					      : sim_counter(NULL, retransmitted_packets)) /
			       (double)MAX(sim.hosts[0]->newest_qp->qp.tx.packets,
					   sim.hosts[1]->newest_qp->qp.tx.packets);

		sim_assert(share >= cases[i / 2].share && twice <= cases[i / 2].twice,
			   "case %zu: share %.3f, %.3f sent twice", i, share, twice);
	}
}

Test(window, it_opens_for_a_long_path_but_not_beyond_the_setting)
{
	for (size_t i = 0; i < 2; i++, restart()) {
		sim.network = (struct sim_network){.delay = SIM_MS, .gbps = 30};
		sim_check(scene_path(opcodes[i], 150 * SIM_MS).share > 0.9);
	}

	struct sim_host *client = sim_host(1);
	struct scene_stream stream;

	sim.network = (struct sim_network){.delay = SIM_MS, .gbps = 30};
	client->shared.congestion.max_in_flight = 500 * CRAG_MAX_MTU;
	scene_start(&stream, client, sim_host(1), IBV_WR_RDMA_WRITE);
	scene_run(&stream, 1, 20 * SIM_MS, 30);
	sim_equal(stream.pair.a->qp.req.window, 500);
}

Test(window, loss_among_single_messages_leaves_it_open)
{
	struct sim_options options = sim_defaults();
	struct sim_host *client = sim_host(1);
	struct sim_qp *qp = sim_connect(client, sim_host(1), &options).a;

	for (int i = 0; i < 5000; i++) {
		sim_post(qp, &(struct sim_request){.opcode = IBV_WR_RDMA_WRITE});
		sim_expect(qp->send_cq, IBV_WC_SUCCESS);
		sim.network.loss = 0.02;
	}
	sim_check(qp->qp.resent > 50 && qp->qp.req.window >= CRAG_WINDOW_MAX);
}

Test(window, it_follows_a_route_that_has_become_longer)
{
	struct scene_stream stream;

	sim.network.gbps = 10;
	scene_start(&stream, sim_host(1), sim_host(1), IBV_WR_RDMA_WRITE);
	scene_run(&stream, 1, 10 * SIM_MS, 10);
	sim.network.delay = 500 * SIM_US;
	scene_run(&stream, 1, 100 * SIM_MS, 10);
	sim_check(scene_run(&stream, 1, 20 * SIM_MS, 10).share > 0.9);
}

static void
check_fair(struct scene_result result, double fairness)
{
	sim_assert(result.share >= 0.9 && result.fairness >= fairness && !result.failed,
		   "share %.3f, fairness %.3f, %u failed", result.share, result.fairness,
		   result.failed);
}

Test(window, a_hundred_writers_share_a_link_without_marks)
{
	check_fair(scene_unmarked_incast(100, IBV_WR_RDMA_WRITE, 100 * SIM_MS), 0.95);
	sim_check(sim.tally.overflowed && !sim.tally.marked);
}

Test(window, a_hundred_reads_share_a_link_without_marks)
{
	check_fair(scene_unmarked_incast(100, IBV_WR_RDMA_READ, 100 * SIM_MS), 0.95);
}

Test(window, a_hundred_writers_share_a_link_with_marks)
{
	check_fair(scene_incast(100, IBV_WR_RDMA_WRITE, true, 100 * SIM_MS), 0.95);
}

Test(window, a_latecomer_gets_its_share_and_no_more)
{
	struct sim_host *receiver = sim_host(1);
	struct scene_stream streams[4];

	sim.network.gbps = 25;
	for (unsigned int i = 0; i < 4; i++) {
		scene_start(&streams[i], sim_host(1), receiver, IBV_WR_RDMA_WRITE);
		scene_run(streams, i + 1, 20 * SIM_MS, 25);
	}
	check_fair(scene_run(streams, 4, 20 * SIM_MS, 25), 0.98);
}

Test(window, a_buffer_too_shallow_to_delay_packets_loses_few)
{
	struct sim_host *receiver = sim_host(1);
	struct scene_stream streams[2];

	sim.network = (struct sim_network){.delay = 500 * SIM_US, .gbps = 10, .buffer = 150 << 10};
	for (unsigned int i = 0; i < 2; i++)
		scene_start(&streams[i], sim_host(1), receiver, IBV_WR_RDMA_WRITE);
	scene_run(streams, 2, 100 * SIM_MS, 10);

	struct scene_result result = scene_run(streams, 2, 300 * SIM_MS, 10);

	sim_assert(result.share > 0.8 && result.sent < 1.06, "share %.3f, sent %.3f", result.share,
		   result.sent);
}

Test(window, a_qp_and_a_nic_with_dcqcn_starve_neither_the_other)
{
	double own, both = scene_beside_dcqcn(50 * SIM_MS, &own).share;

	sim_assert(both > 0.9 && own > 0.2 && both - own > 0.2, "%.3f of %.3f", own, both);
}

static double
share_over_four_paths(bool multipath, struct sim_host **server)
{
	struct sim_host *client = sim_host(1);
	struct scene_stream stream;

	sim.network.paths = 4;
	sim.network.path_gbps = 25;
	client->shared.congestion.multipath = multipath;
	*server = sim_host(2);
	(*server)->rss = true;
	scene_start(&stream, client, *server, IBV_WR_RDMA_WRITE);
	scene_run(&stream, 1, 5 * SIM_MS, 100);
	(*server)->handed_over = 0;
	return scene_run(&stream, 1, 20 * SIM_MS, 100).share;
}

Test(window, a_congested_qp_spreads_over_the_paths_that_end_at_its_peers_engine)
{
	struct sim_host *server;

	sim_check(share_over_four_paths(false, &server) < 0.26);
	sim_equal(sim_counter(NULL, sr_path_surveys), 0);
	restart();
	sim_check(share_over_four_paths(true, &server) > 0.5);
	sim_check(server->handed_over <= CRAG_PATHS * sim_counter(NULL, sr_path_surveys));
}

static const struct sim_host *breaker;
static uint16_t broken_port;

static bool
break_first_port(const struct sim_host *from, const struct crag_packet *packet)
{
	uint16_t port = crag_get16(packet->bth - CRAG_UDP_LEN);

	if (from == breaker && !broken_port)
		broken_port = port;
	return from != breaker || port != broken_port;
}

Test(window, a_qp_leaves_a_broken_path_before_its_timeout)
{
	struct scene_stream stream;

	scene_start(&stream, sim_host(1), sim_host(1), IBV_WR_RDMA_WRITE);
	scene_run(&stream, 1, SIM_MS, 100);
	breaker = stream.pair.a->host;
	sim.network.filter = break_first_port;
	scene_run(&stream, 1, 30 * SIM_MS, 100);
	sim_check(scene_run(&stream, 1, 5 * SIM_MS, 100).share > 0.9);
	sim_equal(sim_counter(NULL, local_ack_timeout_err), 0);
}

/* The bulk QP sends faster than its peer's engine receives. Returns the slowest late round trip. */
static uint64_t
wait_beside_bulk(double *share)
{
	struct sim_host *client = sim_host(1), *server = sim_host(1);
	struct sim_options options = sim_defaults();
	struct sim_qp *small = sim_connect(client, server, &options).a;
	struct scene_stream stream;
	uint64_t slowest = 0, start = sim.now;
	struct crag_cqe cqe;
	unsigned int messages = 0;

	sim.network = (struct sim_network){.delay = SIM_US, .gbps = 10000};
	client->frame_ns = 400;
	server->frame_ns = 500;
	scene_start(&stream, client, server, IBV_WR_RDMA_WRITE);
	while (sim.now - start < 30 * SIM_MS) {
		uint64_t sent = sim.now;

		sim_post(small, &(struct sim_request){.opcode = IBV_WR_RDMA_WRITE});
		while (!sim_poll(small->send_cq, &cqe)) {
			sim_step();
			for (; sim_poll(stream.pair.a->send_cq, &cqe); messages++)
				sim_post(stream.pair.a, &stream.request);
		}
		if (sent - start > 10 * SIM_MS)
			slowest = MAX(slowest, sim.now - sent);
	}
	*share = (double)messages * SCENE_MESSAGE / CRAG_MAX_MTU * server->frame_ns /
		 (double)(sim.now - start);
	return slowest;
}

Test(window, a_small_message_waits_little_behind_a_bulk_qp)
{
	double share, share_before;
	uint64_t wait = wait_beside_bulk(&share);

	restart();
	sim.selective = false;

	uint64_t before = wait_beside_bulk(&share_before);

	sim_assert(wait < before / 4 && share > 0.9 * share_before,
		   "%lu ns at %.2f, and %lu at %.2f", wait, share, before, share_before);
}
