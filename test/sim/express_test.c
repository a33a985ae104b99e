/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds the two requesters equal: the tuned one sends a small message, the plain one resends it. */
#include "roce/rc/express.h"
#include "story.h"

#define MESSAGES 24
#define INLINE_MOST 64

static struct {
	uint32_t length;
	uint8_t bytes[CRAG_MAX_FRAME];
} originals[MESSAGES];
static unsigned int compared;
static unsigned int built_by_express;

__typeof__(crag_express_run) __real_crag_express_run, __wrap_crag_express_run;

bool
__wrap_crag_express_run(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	unsigned int before = qp->worker->burst.count;
	bool more = __real_crag_express_run(qp, hop, limit);

	built_by_express += qp->worker->burst.count - before;
	return more;
}

/* Loses each original. */
static bool
compare(const struct sim_host *from, const struct crag_packet *packet)
{
	uint32_t index = (packet->psn - story.first_psn) & CRAG_24_BITS;
	uint32_t length = CRAG_ETH_LEN + packet->length + CRAG_ICRC_LEN;
	const uint8_t *frame = packet->l3 - CRAG_ETH_LEN;

	if (from != story.a->host)
		return true;
	sim_check(index < MESSAGES);
	if (!originals[index].length) {
		originals[index].length = length;
		memcpy(originals[index].bytes, frame, length);
		return false;
	}
	sim_equal(length, originals[index].length);
	sim_check(!memcmp(frame, originals[index].bytes, length));
	compared++;
	return true;
}

Test(express, a_resent_frame_equals_its_original)
{
	sim_for_seeds(60) {
		enum ibv_wr_opcode opcode = IBV_WR_SEND;
		uint32_t length = 1, receives = 0;

		sim.ipv6 = sim_chance(0.5);
		story_begin(NULL, sim_below(SIM_WAYS));
		sim.network.filter = compare;
		memset(originals, 0, sizeof(originals));
		compared = built_by_express = 0;
		for (uint32_t i = 0; i < MESSAGES; i++) {
			/* Frames of one shape are copied from each other. */
			if (sim_chance(0.3)) {
				opcode = sim_chance(0.5) ? IBV_WR_SEND : IBV_WR_RDMA_WRITE;
				length = 1 + sim_below(sim_chance(0.5) ? INLINE_MOST : MTU);
			}

			struct sim_request request = story_request(opcode, i * MTU, length);

			if (length <= INLINE_MOST && sim_chance(0.5))
				request.flags = IBV_SEND_INLINE;
			if (opcode == IBV_WR_SEND) {
				story_receive(i * MTU, length);
				receives++;
			}
			sim_post(story.a, &request);
			story_delivers(i * MTU, length);
		}
		story_complete(MESSAGES);
		/* Every original, and none of the copies. */
		sim_equal(built_by_express, MESSAGES);
		sim_check(compared >= MESSAGES);
		while (receives--)
			sim_expect(story.b->receives.cq, IBV_WC_SUCCESS);
		story_check();
	}
}

static uint32_t solicited; /* a bit for each PSN */

static bool
note_solicited(const struct sim_host *from, const struct crag_packet *packet)
{
	if (from == story.a->host && (packet->bth[1] & CRAG_BTH_SOLICITED))
		solicited |= 1u << ((packet->psn - story.first_psn) & CRAG_24_BITS);
	return true;
}

Test(express, a_frame_does_not_inherit_the_solicited_bit_of_the_one_before)
{
	const uint32_t wanted = 0x34;

	sim_for_seeds(1) {
		story_begin(NULL, SIM_MAPPED);
		sim.network.filter = note_solicited;
		solicited = built_by_express = 0;
		for (uint32_t i = 0; i < 8; i++) {
			struct sim_request send = story_request(IBV_WR_SEND, 0, 8);

			send.flags = wanted >> i & 1 ? IBV_SEND_SOLICITED : 0;
			story_receive(0, 8);
			sim_post(story.a, &send);
		}
		story_complete(8);
		sim_check(built_by_express);
		sim_equal(solicited, wanted);
	}
}
