/* SPDX-License-Identifier: BSD-3-Clause */
/* Patterns and random numbers, both from the SplitMix64 generator. */
#include "support/pattern.h"

#include <endian.h>
#include <string.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ull

static uint64_t
scramble(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
	x = (x ^ x >> 27) * 0x94d049bb133111ebull;
	return x ^ x >> 31;
}

uint64_t
random_next(uint64_t *state)
{
	return scramble(*state += GOLDEN_RATIO);
}

uint32_t
random_below(uint64_t *state, uint32_t bound)
{
	return random_next(state) % bound;
}

void
pattern_fill(void *bytes, size_t length, uint64_t pattern, size_t offset)
{
	uint64_t flip = pattern & PATTERN_INVERSE ? UINT64_MAX : 0;
	uint64_t state = scramble(pattern & ~PATTERN_INVERSE) + offset / 8 * GOLDEN_RATIO;
	size_t skip = offset % 8;
	uint8_t *to = bytes;

	while (length) {
		uint64_t word = htole64(random_next(&state) ^ flip);
		size_t count = length < 8 - skip ? length : 8 - skip;

		/* A copy of constant size is one store, which matters for a gigabyte. */
		if (count == 8)
			memcpy(to, &word, 8);
		else
			memcpy(to, (uint8_t *)&word + skip, count);
		to += count;
		length -= count;
		skip = 0;
	}
}

size_t
pattern_mismatch(const void *bytes, size_t length, uint64_t pattern, size_t offset)
{
	uint8_t expected[4096], seen[4096];

	for (size_t done = 0; done < length; done += sizeof(seen)) {
		size_t count = length - done < sizeof(seen) ? length - done : sizeof(seen);

		/* One look only: a byte that arrives late must not be given a second chance. */
		memcpy(seen, (const uint8_t *)bytes + done, count);
		pattern_fill(expected, count, pattern, offset + done);
		if (!memcmp(seen, expected, count))
			continue;
		for (size_t i = 0; i < count; i++)
			if (seen[i] != expected[i])
				return done + i;
	}
	return length;
}
