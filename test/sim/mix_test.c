/* SPDX-License-Identifier: BSD-3-Clause */
/* Random mixes of every reliable operation arrive once, in order and byte for byte. */
#include "flow.h"
#include "roce/selective/selective.h"

#define MAX_PAIRS 6
#define MESSAGES 100

/* What happened over all of a test's seeds. */
static struct {
	uint64_t counters[CRAG_COUNTER_END];
	struct sim_tally tally;
	unsigned int wraps_24, wraps_32;
	unsigned int forgotten_holds, forgotten_boards;
} seen;

/* The chance that a QP does so in a step, as it does for a restart. */
static double forgetting;

#define SEEN(name) seen.counters[CRAG_COUNTER_##name]

static struct sim_options
random_options(void)
{
	struct sim_options options = sim_defaults();
	const uint32_t wraps[] = {0, 1u << 24, 1u << 31};

	options.type = sim_chance(0.2) ? IBV_QPT_XRC_SEND : IBV_QPT_RC;
	options.depth = 1 << sim_below(10);
	options.psn = wraps[sim_below(3)] - 1 - sim_below(MESSAGES);
	options.attr.path_mtu = IBV_MTU_256 + sim_below(5);
	options.attr.max_rd_atomic = 1 + sim_below(sim_chance(0.7) ? 3 : 20);
	options.attr.max_dest_rd_atomic = options.attr.max_rd_atomic;
	options.attr.min_rnr_timer = 1 + sim_below(8);
	return options;
}

static void
maybe_forget(struct crag_qp *qp)
{
	if (!forgetting || !sim_chance(forgetting))
		return;
	seen.forgotten_holds += !!qp->sr.requests;
	seen.forgotten_boards += !!qp->sr.board;
	crag_selective_forget(qp);
	sim_check(!qp->sr.requests && !qp->sr.board && !(qp->selective & CRAG_SR_READY));
}

static bool
advance_all(struct sim_flow **flows, unsigned int count, const struct sim_pair *pairs,
	    unsigned int pair_count)
{
	bool done = true;

	for (unsigned int i = 0; i < pair_count; i++) {
		maybe_forget(&pairs[i].a->qp);
		maybe_forget(&pairs[i].b->qp);
	}
	for (unsigned int i = 0; i < count; i++)
		done &= sim_flow_advance(flows[i]);
	return done;
}

static void
note_pair(struct sim_pair pair, uint32_t first_psn)
{
	seen.wraps_24 += (pair.a->qp.sq.high & CRAG_24_BITS) < (first_psn & CRAG_24_BITS);
	seen.wraps_32 += pair.a->qp.sq.high < first_psn;
}

static void
note_network(void)
{
	for (int i = 0; i < CRAG_COUNTER_END; i++)
		seen.counters[i] += sim_counter_sum(NULL, i);
	seen.tally.lost += sim.tally.lost;
	seen.tally.duplicated += sim.tally.duplicated;
	seen.tally.reordered += sim.tally.reordered;
	seen.tally.corrupted += sim.tally.corrupted;
}

static void
run_mix(uint64_t outage)
{
	struct sim_flow *flows[2 * MAX_PAIRS];
	struct sim_pair pairs[MAX_PAIRS];
	uint32_t first_psns[MAX_PAIRS];
	unsigned int pair_count = 1 + sim_below(sim_chance(0.8) ? 2 : MAX_PAIRS), count = 0;

	sim.ipv6 = sim_chance(0.3);
	sim.network.delay = (1 + sim_below(20)) * SIM_US;

	struct sim_host *a = sim_host(1 + sim_below(2)), *b = sim_host(1 + sim_below(2));

	/* Sometimes the peer refuses, as another vendor's does. */
	b->shared.congestion.selective_repeat &= !sim_chance(0.05);
	a->rss = b->rss = sim.selective;
	for (unsigned int i = 0; i < pair_count; i++) {
		struct sim_options options = random_options();

		pairs[i] = sim_connect(a, b, &options);
		first_psns[i] = options.psn;
		flows[count++] = sim_flow(pairs[i].a, pairs[i].b, MESSAGES);
		if (options.type == IBV_QPT_RC)
			flows[count++] = sim_flow(pairs[i].b, pairs[i].a, MESSAGES);
	}
	b->paused_until = sim.now + outage;
	/* Go-back-N with a queue of one takes seconds where a third of the packets are lost. */
	sim_await(advance_all(flows, count, pairs, pair_count), 20000 * SIM_MS);
	/* Stragglers are still on their way, and must change nothing. */
	sim_run(SIM_MS);
	for (unsigned int i = 0; i < count; i++)
		sim_flow_check(flows[i]);
	for (unsigned int i = 0; i < pair_count; i++)
		note_pair(pairs[i], first_psns[i]);
	note_network();
}

static double
up_to(double most)
{
	return most * (1 + sim_below(10)) / 10;
}

Test(mix, on_a_perfect_link_nothing_is_taken_for_lost)
{
	sim_for_seeds(40)
		run_mix(0);
	cr_expect(seen.wraps_24 && seen.wraps_32 && SEEN(rnr_nak_retry_err));
	cr_expect_eq(SEEN(packet_seq_err) + SEEN(implied_nak_seq_err), 0);
	cr_expect_eq(SEEN(local_ack_timeout_err), 0);
}

Test(mix, survives_loss)
{
	sim_for_seeds(60) {
		sim.network.loss = up_to(0.1);
		run_mix(0);
	}
	cr_expect(seen.tally.lost && SEEN(retransmitted_packets) && SEEN(early_resends));
	cr_expect(SEEN(packet_seq_err) && SEEN(implied_nak_seq_err));
}

Test(mix, survives_duplicates_and_reordering)
{
	sim_for_seeds(60) {
		sim.network.duplication = up_to(0.2);
		sim.network.reordering = up_to(0.1);
		run_mix(0);
	}
	cr_expect(seen.tally.duplicated && SEEN(duplicate_request) && SEEN(drop_stale_response));
	cr_expect(seen.tally.reordered && SEEN(out_of_sequence));
}

Test(mix, survives_everything_at_once)
{
	sim_for_seeds(150) {
		sim.network.loss = up_to(0.1);
		sim.network.duplication = up_to(0.1);
		sim.network.reordering = up_to(0.1);
		sim.network.corruption = up_to(0.05);
		sim.network.mark_all = sim_chance(0.3) ? 1 + sim_below(20000) : 0;
		/* Only a peer that is away for long brings on the ACK timeout. */
		run_mix(sim_chance(0.05) ? 70 * SIM_MS : 0);
	}
	cr_expect(seen.tally.corrupted && SEEN(rx_icrc_encapsulated) && SEEN(drop_unknown_qp));
	cr_expect(seen.wraps_24 && seen.wraps_32 && SEEN(rnr_nak_retry_err));
	cr_expect(SEEN(retransmitted_packets) && SEEN(local_ack_timeout_err));
	cr_expect(SEEN(rp_cnp_handled));
}

Test(mix, selective_repeat_resends_nothing_on_a_perfect_link)
{
	sim_for_seeds(40) {
		sim.selective = true;
		run_mix(0);
	}
	cr_expect(SEEN(sr_agreements) && SEEN(rnr_nak_retry_err));
	cr_expect_eq(SEEN(sr_changed_responses) + SEEN(sr_held_packets), 0);
	cr_expect_eq(SEEN(packet_seq_err) + SEEN(local_ack_timeout_err), 0);
}

/* Each connection is so short that the agreement, too, meets every fault. */
Test(mix, selective_repeat_survives_everything_at_once)
{
	sim_for_seeds(200) {
		sim.selective = true;
		sim.network.loss = up_to(sim_chance(0.1) ? 0.3 : 0.1);
		sim.network.duplication = up_to(0.1);
		sim.network.reordering = up_to(0.1);
		sim.network.corruption = up_to(0.05);
		sim.network.mark_all = sim_chance(0.3) ? 1 + sim_below(20000) : 0;
		sim.network.paths = sim_below(SIM_MAX_PATHS + 1);
		sim.network.skew = sim_below(50 * SIM_US);
		run_mix(sim_chance(0.05) ? 70 * SIM_MS : 0);
	}
	cr_expect(seen.tally.corrupted && seen.tally.duplicated && seen.tally.reordered);
	cr_expect(seen.wraps_24 && seen.wraps_32 && SEEN(rnr_nak_retry_err));
	cr_expect(SEEN(sr_offers) > SEEN(sr_agreements) && SEEN(sr_held_packets));
	cr_expect(SEEN(replayed_responses) && SEEN(sr_changed_responses));
	cr_expect(SEEN(packet_seq_err) && SEEN(local_ack_timeout_err));
}

Test(mix, selective_repeat_survives_forgetting_what_it_holds)
{
	sim_for_seeds(60) {
		sim.selective = true;
		sim.network.loss = up_to(0.1);
		sim.network.reordering = up_to(0.1);
		forgetting = up_to(0.02);
		run_mix(0);
	}
	cr_expect(seen.forgotten_holds > 100 && seen.forgotten_boards > 100);
}
