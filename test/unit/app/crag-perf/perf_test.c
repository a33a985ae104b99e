/* SPDX-License-Identifier: BSD-3-Clause */
/* crag-perf's check of the bytes, and its percentiles. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "end.h"
#include "histogram.h"

#define SIZE 20
#define SLOTS 3

static uint8_t memory[4][SLOTS * SIZE];
static struct perf_flow leader, follower;
static struct perf_histogram histogram;

/* Moves the first two slots as `op` would, and returns the end at which they arrive. */
static struct perf_flow *
move_two_slots(enum perf_op op)
{
	struct perf_flow *to = op == PERF_READ ? &leader : &follower;
	struct perf_flow *from = op == PERF_READ ? &follower : &leader;

	for (int leads = 0; leads < 2; leads++) {
		struct perf_flow *flow = leads ? &leader : &follower;

		*flow = (struct perf_flow){.op = op, .size = SIZE, .slots = SLOTS};
		flow->outgoing = memory[leads];
		flow->incoming = memory[2 + leads];
		perf_pattern_fill(flow, leads);
	}
	leader.stamps[0] = leader.stamps[1] = 7;
	leader.outgoing[0] = leader.outgoing[SIZE] = 7;
	memcpy(to->incoming, from->outgoing, (size_t)2 * SIZE);
	return to;
}

static bool
both_are_right(void)
{
	return perf_pattern_verify(&leader, true, follower.stamps, false) &&
	       perf_pattern_verify(&follower, false, leader.stamps, false);
}

Test(pattern, any_wrong_or_stray_byte_is_found, .init = cr_redirect_stderr)
{
	for (enum perf_op op = 0; op < PERF_OP_END; op++) {
		move_two_slots(op);
		cr_assert(both_are_right());
		for (int i = 0; i < 2 * SLOTS * SIZE; i++) {
			memory[2 + i % 2][i / 2] ^= 1;
			cr_assert_not(both_are_right(), "op %d, byte %d", op, i);
			memory[2 + i % 2][i / 2] ^= 1;
		}
	}
}

Test(pattern, a_message_that_is_missing_or_misplaced_is_found, .init = cr_redirect_stderr)
{
	for (enum perf_op op = 0; op < PERF_OP_END; op++) {
		memset(move_two_slots(op)->incoming + SIZE, 0, SIZE);
		cr_assert_not(both_are_right());

		uint8_t *incoming = move_two_slots(op)->incoming;

		memcpy(incoming + SIZE, incoming, SIZE);
		cr_assert_not(both_are_right());
	}
}

Test(pattern, a_message_of_the_lap_before_is_found, .init = cr_redirect_stderr)
{
	move_two_slots(PERF_WRITE);
	leader.stamps[1]++;
	cr_assert_not(both_are_right());
}

Test(histogram, percentiles_are_within_their_bound_at_every_scale)
{
	for (uint64_t unit = 1; unit < 1ull << 52; unit = unit * 3 + 1) {
		memset(&histogram, 0, sizeof(histogram));
		for (uint64_t n = 0; n < 1000; n++)
			perf_histogram_add(&histogram, (1 + n * 7 % 1000) * unit);
		for (uint64_t tenths = 1; tenths < 1000; tenths += 3) {
			double exact = (double)(tenths * unit);
			uint64_t found =
				perf_histogram_percentile(&histogram, ((double)tenths - 0.5) / 10);

			cr_assert_float_eq((double)found, exact, exact * 0.002);
		}
		cr_assert_eq(perf_histogram_percentile(&histogram, 0), unit);
		cr_assert_eq(perf_histogram_percentile(&histogram, 100), 1000 * unit);
	}
}

Test(histogram, takes_none_and_the_extremes)
{
	cr_assert_eq(perf_histogram_percentile(&histogram, 50), 0);
	perf_histogram_add(&histogram, 0);
	perf_histogram_add(&histogram, UINT64_MAX);
	cr_assert_eq(perf_histogram_percentile(&histogram, 50), 0);
	cr_assert_gt(perf_histogram_percentile(&histogram, 51), UINT64_MAX - UINT64_MAX / 500);
}
