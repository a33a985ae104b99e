/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds the paths for runs of packets equal to those that send and receive one at a time. */
#include "roce/rc/express.h"
#include "roce/wire/ecn.h"
#include "roce/wire/selective.h"
#include "story.h"

#define MESSAGES 12
#define LONGEST (20 * MTU)

static bool tuned;
static unsigned int sent_in_runs, taken_in_trains;
static uint64_t digest; /* of all that could be observed */

__typeof__(crag_express_middles) __real_crag_express_middles, __wrap_crag_express_middles;
__typeof__(crag_worker_receive_train) __real_crag_worker_receive_train,
	__wrap_crag_worker_receive_train;

bool
__wrap_crag_express_middles(struct crag_qp *qp, const struct crag_request *request, uint32_t end,
			    uint64_t hop, unsigned int limit)
{
	unsigned int before = qp->worker->burst.count;
	bool any = tuned && __real_crag_express_middles(qp, request, end, hop, limit);

	sent_in_runs += qp->worker->burst.count - before;
	return any;
}

void
__wrap_crag_worker_receive_train(struct crag_worker *worker, struct crag_train *train)
{
	if (tuned)
		__real_crag_worker_receive_train(worker, train);
	taken_in_trains += train->taken;
}

static void
observe(const void *bytes, size_t length)
{
	for (const uint8_t *byte = bytes; length--; byte++)
		digest = (digest ^ *byte) * 0x100000001b3;
}

/* A RETH holds an address of this process, which differs between the two runs. */
static bool
observe_packet(const struct sim_host *from, const struct crag_packet *packet)
{
	const uint8_t *payload = packet->payload;
	const uint8_t *end =
		packet->op.flags & CRAG_HAS_RETH ? packet->bth + CRAG_BTH_LEN : payload;

	(void)from;
	observe(&sim.now, sizeof(sim.now));
	observe(packet->l3, end - packet->l3);
	observe(payload, packet->size);
	sim_check(crag_packet_intact(packet));
	return true;
}

static void
observe_end(struct sim_qp *end, struct sim_cq *cq, const struct sim_buffer *buffer, size_t length)
{
	for (struct crag_cqe cqe; sim_poll(cq, &cqe);)
		observe(&cqe, sizeof(cqe));
	observe(buffer->bytes, length);
	observe(&end->qp.rx, sizeof(end->qp.rx));
	observe(&end->host->shared.workers[0]->counters, sizeof(struct crag_counters));
}

/* Gives a list of two pieces that lie the other way round in memory, or of one. */
static unsigned int
choose_list(struct crag_sge *list, const struct sim_buffer *buffer, uint32_t offset,
	    uint32_t length)
{
	uint32_t second = sim_chance(0.3) ? sim_below(length) : 0;

	list[0] = sim_piece(buffer, offset + second, length - second);
	if (second)
		list[1] = sim_piece(buffer, offset, second);
	return 1 + !!second;
}

static void
post_messages(bool reads, bool spoilt)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_SEND,
						     IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ};
	enum ibv_wr_opcode opcode = IBV_WR_SEND;
	uint32_t length = LONGEST;

	for (uint32_t i = 0; i < MESSAGES; i++) {
		if (sim_chance(0.4)) {
			opcode = opcodes[sim_below(3 + reads)];
			length = sim_chance(0.3) ? MTU * (1 + sim_below(LONGEST / MTU))
						 : 1 + sim_below(sim_chance(0.5) ? MTU : LONGEST);
		}

		struct sim_request request = story_request(opcode, i * LONGEST, length);
		uint32_t room = spoilt && sim_chance(0.1) ? 1 + sim_below(length) : length;
		struct crag_sge list[2];

		choose_list(request.local, story.local, i * LONGEST, length);
		if (spoilt && sim_chance(0.05))
			request.remote.lkey++;
		if (opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			sim_post_receive(&story.b->receives, list,
					 choose_list(list, story.remote, i * LONGEST, room));
		sim_post(story.a, &request);
	}
}

/* Returns the digest of one random exchange. */
static uint64_t
play(bool with_tuned_paths)
{
	unsigned int seed = sim.seed;
	size_t remote_length = STORY_BUFFER;

	sim_end();
	sim_begin(seed);
	tuned = with_tuned_paths;
	digest = 0;
	sim.ipv6 = sim_chance(0.5);
	sim.selective = sim_chance(0.5);

	struct sim_options options = sim_defaults();
	bool bad_link = sim_chance(0.5), spoilt = sim_chance(0.3);

	if (sim_chance(0.3))
		options.psn = CRAG_24_BITS - sim_below(64);
	story_begin(&options, sim_below(SIM_WAYS));
	sim.network.filter = observe_packet;
	/* Slow rounds let frames gather. */
	story.a->host->round_ns = story.b->host->round_ns = 4 * SIM_US;
	sim.network.always_mark = sim_chance(0.1);
	if (bad_link)
		sim.network.loss = sim.network.corruption = sim.network.duplication =
			sim.network.reordering = 0.01;
	/* A window that loss has narrowed opens by other steps if responses count together. */
	post_messages(!bad_link, spoilt);
	if (spoilt && story.remote->region.direct && sim_chance(0.5))
		sim_buffer_cut(story.remote, remote_length = 4096 * sim_below(STORY_BUFFER / 4096));
	sim_run(5 * SIM_MS);
	observe_end(story.a, story.a->send_cq, story.local, STORY_BUFFER);
	observe_end(story.b, story.b->receives.cq, story.remote, remote_length);
	return digest;
}

Test(train, runs_and_trains_change_nothing_that_can_be_observed)
{
	sim_for_seeds(200) {
		uint64_t plain = play(false);

		sim_equal(play(true), plain);
	}
	cr_assert(sent_in_runs && taken_in_trains);
}

Test(train, a_read_survives_a_corrupt_response_within_a_train)
{
	tuned = true;
	sim_for_seeds(40) {
		sim.selective = sim_chance(0.5);
		story_begin(NULL, sim_chance(0.5) ? SIM_MAPPED : SIM_PINNED);
		story.a->host->round_ns = 4 * SIM_US;
		sim.network.corruption = 0.02;
		story_post(IBV_WR_RDMA_READ, 0, STORY_BUFFER);
		story_fetches(0, STORY_BUFFER);
		story_complete(1);
		story_check();
	}
	cr_assert(taken_in_trains);
}

/*
 * Delivers four middle packets at once, with the buffer's bytes from the packet `first` on. The
 * packet `corrupt`, if it is one of them, has a wrong ICRC.
 */
static void
inject_middles(const struct sim_qp *from, const struct sim_qp *to, uint8_t opcode,
	       const struct sim_buffer *buffer, uint32_t first, uint32_t corrupt)
{
	const struct crag_route *route = &from->qp.route;
	uint32_t length = CRAG_BTH_LEN + MTU + CRAG_ICRC_LEN;
	uint8_t frame[CRAG_MAX_FRAME];

	for (uint32_t i = first; i < first + 4; i++) {
		struct crag_bth bth = {
			.qpn = to->qp.entry.number, .psn = story.first_psn + i, .opcode = opcode};

		crag_route_write(route, 0, frame, length);
		crag_put_bth(frame + route->bth, bth, CRAG_PKEY, 0);
		memcpy(frame + route->bth + CRAG_BTH_LEN, buffer->bytes + (size_t)i * MTU, MTU);
		crag_packet_seal(frame + route->l3, route->network,
				 route->bth - route->l3 + length - CRAG_ICRC_LEN);
		frame[route->bth + length - 1] ^= i == corrupt;
		sim_network_inject(to->host, frame, route->bth + length, 0);
	}
}

Test(train, middle_packets_do_not_pass_the_end_of_a_write)
{
	tuned = true;
	sim_for_seeds(1) {
		story_begin(NULL, SIM_MAPPED);
		story.doomed[1] = story.doomed[2] = true;
		story_post(IBV_WR_RDMA_WRITE, 0, 3 * MTU);
		sim_run(20 * SIM_US);
		inject_middles(story.a, story.b, CRAG_WRITE_MIDDLE, story.local, 1, UINT32_MAX);
		sim_run(20 * SIM_US);
		sim_equal(taken_in_trains, 1);
		sim_equal(story.b->qp.state, IBV_QPS_ERR);
		story_delivers(0, 2 * MTU);
		sim_buffer_check(story.remote, 0, STORY_BUFFER);
	}
}

/* It may stand for a short last packet, and then no retransmission would overwrite it. */
Test(train, a_corrupt_packet_of_a_send_leaves_no_byte)
{
	tuned = true;
	sim_for_seeds(16) {
		uint32_t corrupt = 1 + sim.seed % 4;

		story_begin(NULL, SIM_MAPPED);
		story_receive(0, 8 * MTU);
		for (int i = 1; i < 6; i++)
			story.doomed[i] = true;
		story_post(IBV_WR_SEND, 0, 6 * MTU);
		sim_run(20 * SIM_US);
		taken_in_trains = 0;
		inject_middles(story.a, story.b, CRAG_SEND_MIDDLE, story.local, 1, corrupt);
		sim_run(2 * SIM_US);
		sim_equal(taken_in_trains, corrupt);
		story_delivers(0, corrupt * MTU);
		sim_buffer_check(story.remote, 0, STORY_BUFFER);
	}
}

Test(train, a_read_completes_though_its_last_response_is_a_middle_one)
{
	tuned = true;
	sim_for_seeds(1) {
		story_begin(NULL, SIM_MAPPED);
		story.doomed[0] = true;
		story_post(IBV_WR_RDMA_READ, 0, 4 * MTU);
		sim_run(20 * SIM_US);
		inject_middles(story.b, story.a, CRAG_READ_MIDDLE, story.remote, 0, UINT32_MAX);
		story_fetches(0, 4 * MTU);
		story_complete(1);
		sim_equal(taken_in_trains, 3);
		story_check();
	}
}

static uint32_t
build(uint8_t *frame, const struct crag_route *route, uint32_t psn)
{
	uint32_t length = CRAG_BTH_LEN + MTU + CRAG_ICRC_LEN;

	crag_route_write(route, 0, frame, length);
	crag_put_bth(frame + route->bth,
		     (struct crag_bth){.qpn = 77, .psn = psn, .opcode = CRAG_WRITE_MIDDLE},
		     CRAG_PKEY, 0);
	return route->bth + length;
}

static void
check_alike(const struct crag_packet *derived, const struct crag_packet *first,
	    const uint8_t *frame, uint32_t length)
{
	struct crag_packet parsed;

	cr_assert_eq(crag_packet_parse(frame, length, &parsed), CRAG_PARSE_ROCE);
	cr_assert(parsed.l3 == derived->l3 && parsed.bth == derived->bth &&
		  parsed.payload == derived->payload && parsed.length == derived->length &&
		  parsed.size == derived->size && parsed.qpn == derived->qpn &&
		  parsed.psn == derived->psn && parsed.vlan == derived->vlan &&
		  parsed.network == derived->network && parsed.opcode == derived->opcode &&
		  parsed.ack_request == derived->ack_request);

	struct crag_gid gids[] = {crag_packet_source(&parsed), crag_packet_source(first),
				  crag_packet_destination(&parsed), crag_packet_destination(first)};

	cr_assert(crag_gid_equal(&gids[0], &gids[1]) && crag_gid_equal(&gids[2], &gids[3]));
	cr_assert_eq(crag_traffic_class(parsed.l3, parsed.network),
		     crag_traffic_class(first->l3, first->network));
	cr_assert(crag_packet_has_pkey(&parsed, CRAG_PKEY));
	cr_assert_eq(crag_bth_generation(parsed.bth), crag_bth_generation(first->bth));
}

Test(train, a_packet_joins_only_if_parsing_would_tell_the_same)
{
	static uint8_t first[CRAG_MAX_FRAME], second[CRAG_MAX_FRAME];
	const struct crag_gid ipv4 = crag_gid_from_ipv4((uint8_t[]){192, 0, 2, 1});
	const struct crag_gid ipv6 = {.raw = {0x20, 0x01, 0x0d, 0xb8, [15] = 1}};

	for (unsigned int kind = 0; kind < 6; kind++) {
		struct crag_route route;
		struct crag_packet packet;
		unsigned int harmless = 0;

		crag_route_init(&route,
				&(struct crag_route_config){.source = kind < 2 ? ipv4 : ipv6,
							    .destination = kind < 2 ? ipv4 : ipv6,
							    .vlan = kind % 2 ? 5 : CRAG_NO_VLAN,
							    .roce_v1 = kind >= 4});

		uint32_t length = build(first, &route, CRAG_24_BITS);

		cr_assert_eq(crag_packet_parse(first, length, &packet), CRAG_PARSE_ROCE);
		for (unsigned int bit = 0; bit < 8u * (route.bth + CRAG_BTH_LEN); bit++) {
			struct crag_train train = {.packet = packet};

			build(second, &route, 0);
			second[bit / 8] ^= 1 << bit % 8;
			crag_train_begin(&train);
			if (!crag_train_extend(&train, second + route.l3))
				continue;
			crag_train_advance(&train);
			check_alike(&train.packet, &packet, second, length);
			harmless += bit / 8 >= route.l3;
		}
		/* AckReq, and IPv4's ID and checksum. */
		cr_assert_eq(harmless, kind < 2 ? 33 : 1);
	}
}
