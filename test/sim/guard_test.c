/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests and packets that are just beyond a limit, or wrong in one field, are refused. */
#include "roce/wire/build.h"
#include "story.h"

#define FRAME_BTH (CRAG_ETH_LEN + CRAG_IPV4_LEN + CRAG_UDP_LEN)

static void
set_up(void)
{
	sim_begin(1);
}

TestSuite(guard, .init = set_up, .fini = sim_end);

/* Posts a WRITE whose packets never arrive. Returns the BTH of the first, for the test to alter. */
static uint8_t *
intercept_write(uint32_t length)
{
	story_begin(NULL, SIM_MAPPED);
	memset(story.doomed, true, sizeof(story.doomed));
	story_post(IBV_WR_RDMA_WRITE, 0, length);
	sim_await(story.logged, SIM_MS);
	return story.first_frame + FRAME_BTH;
}

static void
deliver_altered(void)
{
	crag_packet_seal(story.first_frame + CRAG_ETH_LEN, CRAG_NET_IPV4,
			 story.first_length - CRAG_ETH_LEN - CRAG_ICRC_LEN);
	story_repeat_first();
}

Test(guard, a_packet_of_another_partition_is_dropped)
{
	uint8_t *bth = intercept_write(8);

	crag_put16(bth + 2, CRAG_PKEY - 1);
	deliver_altered();
	story_check();
	sim_equal(sim_counter(NULL, drop_pkey), 1);

	/* A limited member of the same partition is heard. */
	crag_put16(bth + 2, CRAG_PKEY & 0x7fff);
	deliver_altered();
	story_delivers(0, 8);
	story_check();
}

Test(guard, the_first_packet_of_a_write_must_leave_bytes_for_the_last)
{
	uint8_t *reth = intercept_write(2 * MTU) + CRAG_BTH_LEN;

	crag_put32(reth + 12, MTU);
	deliver_altered();
	story_check();
	sim_equal(sim_counter(NULL, resp_invalid_request), 1);
}

Test(guard, inline_data_must_lie_within_its_slot)
{
	story_begin(NULL, SIM_MAPPED);

	struct sim_request write = story_request(IBV_WR_RDMA_WRITE, 0, SIM_MAX_INLINE);
	struct crag_send_wqe *second = crag_ring_slot(&story.a->qp.sq.ring, 1);

	write.flags = IBV_SEND_INLINE;
	sim_post(story.a, &write);
	sim_post(story.a, &write);
	second->inline_length++;
	story_delivers(0, SIM_MAX_INLINE);
	story_complete(1);
	sim_expect(story.a->send_cq, IBV_WC_LOC_QP_OP_ERR);
	story_check();
}

Test(guard, an_address_handle_of_another_domain_is_refused)
{
	struct sim_options options = sim_defaults();

	options.type = IBV_QPT_UD;
	story_begin(&options, SIM_MAPPED);

	struct sim_request send = {.opcode = IBV_WR_SEND,
				   .ah = sim_ah(story.a->host, story.b->host)};
	struct crag_ah *ah = crag_table_find(&story.a->host->shared.ahs, send.ah);

	sim_post(story.a, &send);
	story_complete(1);
	ah->pd = story.b->host;
	sim_post(story.a, &send);
	sim_expect(story.a->send_cq, IBV_WC_LOC_QP_OP_ERR);
	sim_equal(story.logged, 1);
}

Test(guard, a_full_cq_overruns_and_keeps_its_entries)
{
	const uint32_t entries = 4;
	struct sim_options options = sim_defaults();

	options.send_cq = sim_cq(entries);
	story_begin(&options, SIM_MAPPED);
	for (uint32_t i = 0; i <= entries; i++) {
		sim_equal(story.a->qp.state, IBV_QPS_RTS);
		story_post(IBV_WR_RDMA_WRITE, 0, 0);
		sim_run(SIM_MS);
	}
	sim_equal(sim_counter(NULL, cq_overruns), 1);
	sim_equal(story.a->qp.state, IBV_QPS_ERR);
	for (uint32_t i = 0; i < entries; i++)
		sim_equal(sim_expect(story.a->send_cq, IBV_WC_SUCCESS).tag, i);
}
