/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN, the bound on bytes in flight, and streams under congestion and loss. */
#include <sys/param.h>

#include "roce/wire/ecn.h"
#include "scenes.h"
#include "story.h"

#define FRAME_NS 500

static void
set_up(void)
{
	sim_begin(1);
}

TestSuite(congestion, .init = set_up, .fini = sim_end);

static struct {
	unsigned int count, not_capable;
	uint64_t last, least_gap;
	uint8_t frame[CRAG_MAX_FRAME];
	uint32_t length;
} cnps;

static bool
watch_cnps(const struct sim_host *from, const struct crag_packet *packet)
{
	(void)from;
	cnps.not_capable += !(crag_traffic_class(packet->l3, packet->network) & CRAG_ECN_MASK);
	if (packet->opcode != CRAG_CNP)
		return true;
	if (!cnps.count++ || sim.now - cnps.last < cnps.least_gap)
		cnps.least_gap = sim.now - cnps.last;
	cnps.last = sim.now;
	cnps.length = CRAG_ETH_LEN + packet->length + CRAG_ICRC_LEN;
	memcpy(cnps.frame, packet->l3 - CRAG_ETH_LEN, cnps.length);
	return true;
}

static struct scene_stream stream;

static void
begin_stream(enum ibv_wr_opcode opcode, bool client_dcqcn, bool server_dcqcn)
{
	struct sim_host *client = sim_host(1), *server = sim_host(1);

	client->shared.congestion.dcqcn = client_dcqcn;
	server->shared.congestion.dcqcn = server_dcqcn;
	sim.network.filter = watch_cnps;
	scene_start(&stream, client, server, opcode);
}

static double
share_of_link(uint64_t ns)
{
	struct scene_result result = scene_run(&stream, 1, ns, sim.network.gbps);

	sim_equal(result.failed + sim_counter(NULL, local_ack_timeout_err), 0);
	return result.share;
}

static void
check_cnp(uint32_t qpn)
{
	static const uint8_t zeros[20];
	struct crag_packet cnp;

	sim_equal(crag_packet_parse(cnps.frame, cnps.length, &cnp), CRAG_PARSE_ROCE);
	sim_equal(crag_traffic_class(cnp.l3, cnp.network), 0xc2);
	sim_equal(crag_get32(cnp.bth), 0x8100ffff);
	sim_equal(crag_get32(cnp.bth + 4), 0x40000000 | qpn);
	sim_check(cnp.payload == cnp.bth + 28 && !cnp.size && !memcmp(cnp.bth + 8, zeros, 20));
}

static void
marks_slow_the_stream_until_they_end(enum ibv_wr_opcode opcode)
{
	begin_stream(opcode, true, true);

	const struct sim_qp *sender = opcode == IBV_WR_RDMA_READ ? stream.pair.b : stream.pair.a;

	sim_check(share_of_link(2 * SIM_MS) > 0.9);
	sim_check(!cnps.count && !cnps.not_capable && !sender->qp.congested);
	sim.network.always_mark = true;
	share_of_link(3 * SIM_MS);
	sim_check(share_of_link(30 * SIM_MS) < 0.01);
	sim_check(sim_counter(sender->host, rp_cnp_handled) > 10);
	sim_equal(sim_counter(NULL, np_cnp_sent), cnps.count);
	sim_equal(sim_counter(NULL, packet_seq_err), 0);
	sim.network.always_mark = false;
	share_of_link(100 * SIM_MS);
	sim_check(share_of_link(2 * SIM_MS) > 0.9 && !sender->qp.congested);
}

Test(congestion, marks_slow_writes_until_they_end)
{
	marks_slow_the_stream_until_they_end(IBV_WR_RDMA_WRITE);
}

Test(congestion, marks_slow_read_responses_until_they_end)
{
	sim.ipv6 = true;
	marks_slow_the_stream_until_they_end(IBV_WR_RDMA_READ);
}

Test(congestion, a_cnp_is_standard_and_comes_once_an_interval)
{
	begin_stream(IBV_WR_RDMA_WRITE, true, true);
	stream.pair.a->host->shared.congestion.dcqcn = false;
	stream.pair.b->host->shared.congestion.cnp_interval_ns = 50 * SIM_US;
	sim.network.always_mark = true;
	sim_check(share_of_link(2 * SIM_MS) > 0.9);
	check_cnp(stream.pair.a->qp.entry.number);
	sim_check(cnps.count > 30 && cnps.least_gap >= 50 * SIM_US);
	sim_check(sim_counter(stream.pair.b->host, np_ecn_marked_roce_packets) > 5000);
	sim_check(sim_counter(NULL, rp_cnp_ignored) > 30 && !sim_counter(NULL, rp_cnp_handled));
}

Test(congestion, a_host_without_dcqcn_is_not_marked_and_sends_no_cnps)
{
	begin_stream(IBV_WR_RDMA_READ, false, true);
	sim.network.always_mark = true;
	sim_check(share_of_link(2 * SIM_MS) > 0.9);
	sim_check(sim_counter(stream.pair.a->host, np_ecn_marked_roce_packets));
	sim_check(!sim_counter(stream.pair.b->host, np_ecn_marked_roce_packets) && !cnps.count);
}

static void
inject_cnp(unsigned int offset, uint8_t flip, bool sum_again)
{
	uint8_t frame[CRAG_MAX_FRAME], *icrc = frame + cnps.length - CRAG_ICRC_LEN;
	uint8_t *l3 = frame + CRAG_ETH_LEN;

	memcpy(frame, cnps.frame, cnps.length);
	l3[offset] ^= flip;
	if (sum_again)
		crag_put32(icrc, __builtin_bswap32(crag_icrc.sum(l3, CRAG_NET_IPV4, icrc - l3)));
	sim_network_inject(stream.pair.a->host, frame, cnps.length, 0);
	sim_step();
}

Test(congestion, only_an_intact_cnp_from_the_peer_cuts_the_rate_and_by_half)
{
	begin_stream(IBV_WR_RDMA_WRITE, true, true);

	struct crag_qp *qp = &stream.pair.a->qp;

	qp->worker->shared->congestion.dcqcn = false;
	sim.network.always_mark = true;
	sim_await(cnps.count, SIM_MS);
	sim.network.always_mark = false;
	sim_run(SIM_MS);
	qp->worker->shared->congestion.dcqcn = true;

	uint64_t ignored = sim_counter(NULL, rp_cnp_ignored);

	inject_cnp(45, 1, false); /* the padding */
	inject_cnp(15, 8, true);  /* the source */
	inject_cnp(33, 8, true);  /* the QP */
	sim_equal(sim_counter(NULL, rx_icrc_encapsulated), 1);
	sim_equal(sim_counter(NULL, rp_cnp_ignored), ignored + 2);
	sim_check(!qp->congested);
	inject_cnp(0, 0, false);
	inject_cnp(0, 0, false);
	sim_equal(qp->congestion.rate.current, CRAG_ASSUMED_KBPS / 2);
}

Test(congestion, a_paced_qp_keeps_to_its_rate_and_acknowledges_at_once)
{
	static const uint32_t mbps[] = {200, 3000, 40000};

	for (size_t i = 0; i < sizeof(mbps) / sizeof(*mbps); i++) {
		begin_stream(IBV_WR_RDMA_WRITE, true, true);
		stream.pair.a->host->shared.congestion.rate.period_ns = UINT32_MAX;
		stream.pair.a->qp.congestion.rate =
			(struct crag_rate){.since = sim.now, .current = mbps[i] * 1000};
		stream.pair.a->qp.congested = CRAG_CONGESTION_PACED;

		double ratio = share_of_link(20000 * SIM_MS / mbps[i] + 5 * SIM_MS) * 1e5 / mbps[i];

		sim_assert(ratio > 0.94 && ratio < 1.02, "%.3f of %u Mb/s", ratio, mbps[i]);
		sim_equal(sim_counter(NULL, retransmitted_packets), 0);

		uint64_t start = sim.now;

		sim_post(stream.pair.b, &(struct sim_request){.opcode = IBV_WR_RDMA_WRITE});
		sim_expect(stream.pair.b->send_cq, IBV_WC_SUCCESS);
		sim_check(sim.now - start < 40 * SIM_US);
		sim_end();
		set_up();
	}
}

Test(congestion, no_more_is_in_flight_than_the_setting_allows)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

	for (size_t i = 0; i < 2; i++) {
		struct sim_host *a = sim_host(1), *b = sim_host(1);
		struct sim_buffer *local = sim_buffer(a, SIM_MAPPED, STORY_BUFFER);
		struct sim_buffer *remote = sim_buffer(b, SIM_MAPPED, STORY_BUFFER);
		struct sim_options options = sim_defaults();
		struct crag_cqe cqe;
		uint32_t most = 0;

		a->shared.congestion.max_in_flight = 40 * MTU;

		struct sim_qp *qp = sim_connect(a, b, &options).a;

		sim_post(qp, &(struct sim_request){.opcode = opcodes[i],
						   .local = {sim_piece(local, 0, STORY_BUFFER)},
						   .remote = sim_piece(remote, 0, STORY_BUFFER)});
		sim_await((most = MAX(most, qp->qp.sq.high - qp->qp.sq.unacked),
			   sim_poll(qp->send_cq, &cqe)),
			  SIM_MS);
		sim_assert(most >= 32 && most <= 40, "%u PSNs were in flight", most);
		sim_check(!cqe.status && !memcmp(local->bytes, remote->bytes, STORY_BUFFER));
	}
}

static void
check_incast(unsigned int senders, enum ibv_wr_opcode opcode)
{
	struct scene_result result = scene_incast(senders, opcode, true, 100 * SIM_MS);

	sim_assert(result.share >= 0.9 && result.fairness >= 0.95 && !result.failed,
		   "share %.3f, fairness %.3f, %u failed", result.share, result.fairness,
		   result.failed);
	sim_check(sim.tally.overflowed && sim.tally.marked);
}

Test(congestion, a_hundred_writers_fill_one_link_fairly)
{
	sim_end();
	sim_for_seeds(1)
		check_incast(100, IBV_WR_RDMA_WRITE);
}

Test(congestion, a_hundred_reads_fill_one_link_fairly)
{
	sim_end();
	sim_for_seeds(1)
		check_incast(100, IBV_WR_RDMA_READ);
}

/* The marks then come a millisecond after the packets that earned them. */
Test(congestion, ten_writers_fill_a_slow_link_with_a_deep_queue)
{
	sim.network.gbps = 10;

	struct scene_result result = scene_incast(10, IBV_WR_RDMA_WRITE, true, 400 * SIM_MS);

	sim_assert(result.share >= 0.85 && result.fairness >= 0.95 && !result.failed,
		   "share %.3f, fairness %.3f", result.share, result.fairness);
}

Test(congestion, without_dcqcn_an_incast_wastes_the_link_but_fails_no_qp)
{
	struct scene_result result = scene_incast(100, IBV_WR_RDMA_WRITE, false, 20 * SIM_MS);

	sim_check(result.share < 0.8 && !result.failed && !sim.tally.marked);
}

Test(congestion, a_nic_that_outruns_the_engine_is_slowed_to_its_speed)
{
	sim_check(scene_outrun(true, 50 * SIM_MS).share >= 0.8);
	sim_check(sim_counter(NULL, np_cnp_sent) && !sim.tally.marked);
	sim_end();
	set_up();
	sim_check(scene_outrun(false, 10 * SIM_MS).share < 0.5);
}

Test(congestion, a_window_that_waits_for_a_slower_engine_draws_no_cnp)
{
	sim_check(scene_loss(IBV_WR_RDMA_WRITE, 0, FRAME_NS / 2, FRAME_NS, 10 * SIM_MS).share >
		  0.9);
	sim_equal(sim_counter(NULL, np_cnp_sent), 0);
}

Test(congestion, an_engine_that_cannot_see_its_queue_takes_a_gap_for_an_overflow)
{
	story_begin(NULL, SIM_MAPPED);
	crag_worker_set_pressure(story.b->qp.worker, CRAG_PRESSURE_UNKNOWN);
	story_lose(CRAG_WRITE_MIDDLE, 10, 1);
	for (unsigned int i = 0; i < 2; i++) {
		story_post(IBV_WR_RDMA_WRITE, 0, 8 * MTU);
		story_complete(1);
		sim_equal(sim_counter(story.a->host, rp_cnp_handled), i);
	}
}

Test(congestion, random_loss_costs_little_of_two_engines_rate)
{
	static const double cases[][2] = {{0.001, 0.8}, {0.01, 0.35}};

	for (unsigned int i = 0; i < 4; i++) {
		struct scene_result result =
			scene_loss(i < 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, cases[i % 2][0],
				   FRAME_NS, FRAME_NS, 30 * SIM_MS);

		sim_assert(result.share >= cases[i % 2][1], "case %u: %.3f", i, result.share);
		sim_equal(sim_counter(NULL, local_ack_timeout_err), 0);
		sim_end();
		set_up();
	}
}
