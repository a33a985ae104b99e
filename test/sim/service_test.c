/* SPDX-License-Identifier: BSD-3-Clause */
/* What is particular to UC, UD and XRC. */
#include "story.h"

#define MESSAGES 60
#define SLOT (4 * MTU)

static void
begin(enum ibv_qp_type type)
{
	struct sim_options options = sim_defaults();

	options.type = type;
	story_begin(&options, sim_below(SIM_WAYS));
}

static uint32_t
length_of(uint32_t message, uint32_t most)
{
	return (message + sim.seed) * 997 % (most + 1);
}

/* Each message names itself in its immediate. Returns how many have arrived. */
static unsigned int
send_numbered(struct sim_request request, uint32_t most, uint32_t lead)
{
	unsigned int arrived = 0;
	uint32_t next = 0;
	struct crag_cqe cqe;

	for (uint32_t i = 0; i < MESSAGES; i++) {
		request.imm = i;
		request.local[0] = sim_piece(story.local, i * SLOT, length_of(i, most));
		request.remote = sim_piece(story.remote, i * SLOT, 0);
		story_receive(i * SLOT, SLOT);
		sim_post(story.a, &request);
	}
	story_complete(MESSAGES);
	sim_run(SIM_MS);
	for (; sim_poll(story.b->receives.cq, &cqe); next = cqe.imm + 1) {
		uint32_t slot = cqe.opcode == IBV_WC_RECV ? cqe.tag : cqe.imm;

		sim_equal(cqe.status, IBV_WC_SUCCESS);
		sim_equal(cqe.tag, arrived++);
		sim_check(cqe.imm >= next && cqe.imm < MESSAGES);
		sim_equal(cqe.byte_len, lead + length_of(cqe.imm, most));
		sim_check(!memcmp(story.remote->bytes + slot * SLOT + lead,
				  story.local->bytes + cqe.imm * SLOT, cqe.byte_len - lead));
	}
	sim_equal(story.b->qp.state, IBV_QPS_RTS);
	sim_equal(story_count(CRAG_ACK) + sim_counter(NULL, retransmitted_packets), 0);
	return arrived;
}

/* Dooms a tenth of the packets, and returns how many messages that leaves whole. */
static unsigned int
lose_packets(uint32_t most)
{
	unsigned int whole = 0;

	for (uint32_t i = 0, psn = 0; i < MESSAGES; i++) {
		uint32_t length = length_of(i, most), packets = length ? (length - 1) / MTU + 1 : 1;
		bool lost = false;

		for (; packets; packets--, psn++)
			if (sim_chance(0.1))
				lost = story.doomed[psn] = true;
		whole += !lost;
	}
	sim_check(whole < MESSAGES);
	return whole;
}

Test(uc, delivers_just_the_messages_that_lost_no_packet)
{
	sim_for_seeds(20) {
		struct sim_request request = {.opcode = sim_chance(0.5)
								? IBV_WR_SEND_WITH_IMM
								: IBV_WR_RDMA_WRITE_WITH_IMM};

		begin(IBV_QPT_UC);

		unsigned int whole = lose_packets(SLOT);

		sim_equal(send_numbered(request, SLOT, 0), whole);
	}
}

static struct sim_request
datagram(uint32_t qkey)
{
	return (struct sim_request){.opcode = IBV_WR_SEND_WITH_IMM,
				    .ah = sim_ah(story.a->host, story.b->host),
				    .qpn = story.b->qp.entry.number,
				    .qkey = qkey};
}

Test(ud, delivers_just_the_datagrams_that_arrive_intact)
{
	uint64_t lost = 0, refused = 0;

	sim_for_seeds(20) {
		sim.ipv6 = sim_chance(0.5);
		sim.network.loss = sim.network.corruption = 0.1;
		begin(IBV_QPT_UD);

		unsigned int arrived = send_numbered(datagram(SIM_QKEY), 2 * MTU, CRAG_GRH_LEN);
		uint64_t bad = sim_counter(NULL, rx_icrc_encapsulated);

		/* An error in a field that routers may change is harmless. */
		sim_check(arrived >= MESSAGES - sim.tally.lost - sim.tally.corrupted);
		sim_check(arrived <= MESSAGES - sim.tally.lost - bad);
		lost += sim.tally.lost;
		refused += bad;
	}
	cr_expect(lost && refused);
}

Test(ud, drops_and_counts_a_wrong_qkey)
{
	sim_for_seeds(1) {
		begin(IBV_QPT_UD);
		sim_equal(send_numbered(datagram(SIM_QKEY + 1), MTU, CRAG_GRH_LEN), 0);
		sim_equal(sim_counter(NULL, drop_qkey), MESSAGES);
		story_check();
	}
}

Test(xrc, each_message_goes_to_the_srq_that_it_names)
{
	sim_for_seeds(10) {
		sim.network.loss = sim.network.duplication = 0.1;
		begin(IBV_QPT_XRC_SEND);

		struct sim_rq srqs[] = {sim_xrc_srq(story.b->host, 64),
					sim_xrc_srq(story.b->host, 64)};

		for (uint32_t i = 0; i < MESSAGES; i++) {
			struct sim_request send =
				story_request(IBV_WR_SEND, i * SLOT, length_of(i, SLOT));

			send.srqn = srqs[i % 2].rq->entry.number;
			sim_post_receive(&srqs[i % 2], &send.remote, 1);
			sim_post(story.a, &send);
			story_delivers(i * SLOT, send.remote.length);
		}
		story_complete(MESSAGES);
		for (uint32_t i = 0; i < MESSAGES; i++)
			sim_equal(sim_expect(srqs[i % 2].cq, IBV_WC_SUCCESS).byte_len,
				  length_of(i, SLOT));
		sim_check(sim_counter(NULL, retransmitted_packets));
		story_check();
	}
}

Test(xrc, an_srq_of_another_domain_is_refused)
{
	sim_for_seeds(1) {
		begin(IBV_QPT_XRC_SEND);
		story.b->receives.rq->xrcd = story.a->host;
		story_receive(0, 8);
		story_post(IBV_WR_SEND, 0, 8);
		sim_expect(story.a->send_cq, IBV_WC_REM_INV_REQ_ERR);
		story_check();
	}
}
