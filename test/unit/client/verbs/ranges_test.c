/* SPDX-License-Identifier: BSD-3-Clause */
/* The set of ranges, against a plain search of the same ranges. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <criterion/criterion.h>

#include "client/verbs/ranges.h"

#define FEW 64
#define SPACE 400
#define MANY 100000

static struct vb_ranges set;
static struct vb_range ranges[MANY];
static bool present[FEW];
static uint64_t visited[FEW][2];

static void
note(struct vb_range *range, uint64_t start, uint64_t end)
{
	uint64_t *part = visited[range - ranges];

	if (part[1] || start >= end)
		cr_assert_fail("a range was visited twice, or for nothing");
	part[0] = start;
	part[1] = end;
}

static bool
visits_the_overlaps(uint64_t start, uint64_t end)
{
	uint64_t expected[FEW][2] = {0};

	for (int i = 0; i < FEW; i++) {
		uint64_t from = MAX(start, ranges[i].start), to = MIN(end, ranges[i].end);

		if (present[i] && from < to) {
			expected[i][0] = from;
			expected[i][1] = to;
		}
	}
	memset(visited, 0, sizeof(visited));
	vb_ranges_visit(&set, start, end, note);
	return !memcmp(visited, expected, sizeof(visited));
}

static bool
finds_the_stretch(uint64_t at)
{
	uint64_t reach = 0, next = UINT64_MAX;
	bool covered;

	for (int i = 0; i < FEW; i++)
		if (present[i] && ranges[i].start <= at)
			reach = MAX(reach, ranges[i].end);
		else if (present[i])
			next = MIN(next, ranges[i].start);
	return vb_ranges_stretch(&set, at, &covered) == (reach > at ? reach : next) &&
	       covered == (reach > at);
}

Test(ranges, agree_with_a_plain_search)
{
	for (int step = 0; step < 20000; step++) {
		int i = rand() % FEW;
		uint64_t at = rand() % SPACE;

		if (present[i]) {
			vb_ranges_remove(&set, &ranges[i]);
		} else {
			ranges[i].start = rand() % SPACE;
			ranges[i].end = ranges[i].start + 1 + rand() % (i ? 12 : SPACE);
			vb_ranges_add(&set, &ranges[i]);
		}
		present[i] = !present[i];
		if (!visits_the_overlaps(at, at + rand() % 40) || !finds_the_stretch(at))
			cr_assert_fail("step %d", step);
	}
}

static int
depth_of(const struct vb_range *range)
{
	int depth = 1;

	for (const struct vb_range *at = set.root; at != range; depth++)
		at = at->child[range > at];
	return depth;
}

/* Programs register the pieces of a pool in order, or one buffer again and again. */
Test(ranges, stay_shallow_in_order_and_at_one_address)
{
	for (uint64_t stride = 0; stride < 2; stride++) {
		int deepest = 0;

		for (uint64_t i = 0; i < MANY; i++) {
			ranges[i] = (struct vb_range){.start = i * stride, .end = i * stride + 2};
			vb_ranges_add(&set, &ranges[i]);
		}
		for (int i = 0; i < MANY; i++) {
			int depth = depth_of(&ranges[i]);

			deepest = MAX(deepest, depth);
		}
		cr_assert_lt(deepest, 100);
		for (int i = 0; i < MANY; i++)
			vb_ranges_remove(&set, &ranges[i]);
		cr_assert_null(set.root);
	}
}
