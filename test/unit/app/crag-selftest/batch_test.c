/* SPDX-License-Identifier: BSD-3-Clause */
/* The check of a batch's bytes. */
#include <string.h>

#include <criterion/criterion.h>

#include "batch.h"

static uint64_t source[64], target[64];

static void
expect_each_byte_to_count(const struct batch *batch, uint64_t *buffer, bool is_target)
{
	cr_assert_eq(batch_check(batch, buffer, is_target), BATCH_INTACT);
	for (uint32_t at = 0; at < batch->count * batch->size + BATCH_GUARD; at++) {
		((uint8_t *)buffer)[at] ^= 1;
		cr_assert_eq(batch_check(batch, buffer, is_target), at);
		((uint8_t *)buffer)[at] ^= 1;
	}
}

Test(batch, a_byte_that_is_missing_wrong_or_too_many_is_found)
{
	for (uint32_t size = 1; size < 20; size++) {
		const struct batch batch = {.size = size, .count = 3, .seed = size};

		batch_fill(&batch, source, false);
		batch_fill(&batch, target, true);
		memcpy(target, source, 3ul * size - 1);
		cr_assert_eq(batch_check(&batch, target, true), 3 * size - 1);
		memcpy(target, source, 3ul * size);
		expect_each_byte_to_count(&batch, target, true);
	}
}

Test(batch, an_atomic_must_change_its_word)
{
	const struct batch batch = {OPERATION_COUNT - 1, 8, 2, 1};

	batch_fill(&batch, source, false);
	source[0] = ~source[0];
	cr_assert_eq(batch_check(&batch, source, false), 8);
	source[1] = ~source[1];
	expect_each_byte_to_count(&batch, source, false);
}

Test(batch, a_peer_cannot_ask_for_more_than_the_buffer)
{
	cr_assert(batch_is_valid(&(struct batch){0, BATCH_MAX_BYTES / 4, 4, 0}));
	cr_assert_not(batch_is_valid(&(struct batch){0, BATCH_MAX_BYTES / 4 + 1, 4, 0}));
	cr_assert_not(batch_is_valid(&(struct batch){0, 1u << 31, 2, 0}));
	cr_assert_not(batch_is_valid(&(struct batch){0, 0, BATCH_MAX_COUNT + 1, 0}));
	cr_assert_not(batch_is_valid(&(struct batch){OPERATION_COUNT, 8, 1, 0}));
}
