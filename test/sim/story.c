/* SPDX-License-Identifier: BSD-3-Clause */
#include "story.h"

#include <unistd.h>

struct story story;

static bool
watch(const struct sim_host *from, const struct crag_packet *packet)
{
	struct story_packet seen = {
		.time = sim.now,
		.psn = (packet->psn - story.first_psn) & CRAG_24_BITS,
		.operation = packet->opcode & ~CRAG_TRANSPORT_MASK,
		.syndrome = packet->op.flags & CRAG_HAS_AETH ? *crag_packet_extension(packet) : 0,
		.is_response = from == story.b->host,
	};

	if (packet->qpn == CRAG_MAD_QPN)
		seen.operation = STORY_OFFER;
	if (!story.logged) {
		story.first_length = CRAG_ETH_LEN + packet->length + CRAG_ICRC_LEN;
		memcpy(story.first_frame, packet->l3 - CRAG_ETH_LEN, story.first_length);
	}
	if (story.logged < STORY_LOG)
		story.log[story.logged++] = seen;
	for (struct story_rule *rule = story.rules; rule < story.rules + story.rule_count; rule++) {
		if (rule->times && rule->operation == seen.operation &&
		    (rule->psn == seen.psn || rule->psn == STORY_ANY)) {
			rule->times--;
			return false;
		}
	}
	return seen.psn >= STORY_LOG || !story.doomed[seen.psn];
}

void
story_begin(const struct sim_options *options, enum sim_way way)
{
	struct sim_options chosen = options ? *options : sim_defaults();
	struct sim_host *a = sim_host(1), *b = sim_host(1);
	struct sim_pair pair = sim_connect(a, b, &chosen);

	story = (struct story){.a = pair.a, .b = pair.b, .first_psn = chosen.psn};
	story.local = sim_buffer(a, way, STORY_BUFFER);
	story.remote = sim_buffer(b, way, STORY_BUFFER);
	sim.network.filter = watch;
}

void
story_lose(enum crag_operation operation, uint32_t psn, unsigned int times)
{
	sim_check(story.rule_count < sizeof(story.rules) / sizeof(*story.rules));
	story.rules[story.rule_count++] = (struct story_rule){operation, psn, times};
}

void
story_repeat_first(void)
{
	sim_network_inject(story.b->host, story.first_frame, story.first_length, 0);
}

unsigned int
story_count(enum crag_operation operation)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < story.logged; i++)
		count += story.log[i].operation == operation;
	return count;
}

struct sim_request
story_request(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	return (struct sim_request){
		.opcode = opcode,
		.local = {sim_piece(story.local, offset, length)},
		.remote = sim_piece(story.remote, offset, length),
		.srqn = story.b->receives.rq->entry.number,
		.atomic.compare_add = 1,
	};
}

void
story_post(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	struct sim_request request = story_request(opcode, offset, length);

	sim_post(story.a, &request);
}

void
story_receive(uint32_t offset, uint32_t length)
{
	struct crag_sge piece = sim_piece(story.remote, offset, length);

	sim_post_receive(&story.b->receives, &piece, 1);
}

void
story_delivers(uint32_t offset, uint32_t length)
{
	memcpy(story.remote->model + offset, story.local->model + offset, length);
}

void
story_fetches(uint32_t offset, uint32_t length)
{
	memcpy(story.local->model + offset, story.remote->model + offset, length);
}

uint64_t
story_complete(unsigned int count)
{
	uint64_t start = sim.now;

	while (count--)
		sim_expect(story.a->send_cq, IBV_WC_SUCCESS);
	return sim.now - start;
}

void
story_check(void)
{
	struct crag_cqe cqe;

	sim_run(SIM_MS);
	sim_check(!sim_poll(story.a->send_cq, &cqe));
	sim_check(!sim_poll(story.b->receives.cq, &cqe));
	sim_buffer_check(story.local, 0, lseek(story.local->file, 0, SEEK_END));
	sim_buffer_check(story.remote, 0, lseek(story.remote->file, 0, SEEK_END));
}
