/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations on one 128-bit lane, for the x86 kernels. The includer defines TARGET. */
#pragma once

#include <immintrin.h>

#include "roce/wire/icrc_private.h"

#define KERNEL static __attribute__((target(TARGET)))
#define INLINE static inline __attribute__((always_inline, target(TARGET)))

/* Up to 7 bytes, each read once. */
INLINE uint64_t
word_load_part(const uint8_t *from, size_t count)
{
	uint64_t word = 0;
	uint32_t four;
	uint16_t two;

	if (count & 1)
		word = from[count - 1];
	if (count & 2) {
		memcpy(&two, from + (count & 4), sizeof(two));
		word = word << 16 | two;
	}
	if (count & 4) {
		memcpy(&four, from, sizeof(four));
		word = word << 32 | four;
	}
	return word;
}

/* Up to 15 bytes, and zeros above them. */
INLINE __m128i
lane_load_part(const uint8_t *from, size_t count)
{
	long long rest = (long long)word_load_part(from + (count & 8), count & 7);

	return count & 8 ? _mm_insert_epi64(_mm_loadu_si64(from), rest, 1)
			 : _mm_cvtsi64_si128(rest);
}

INLINE void
lane_store_part(uint8_t *to, __m128i lane, size_t count)
{
	uint64_t word = _mm_cvtsi128_si64(lane);

	if (count & 8) {
		memcpy(to, &word, 8);
		word = _mm_extract_epi64(lane, 1);
	}
	if (count & 4) {
		memcpy(to + (count & 8), &word, 4);
		word >>= 32;
	}
	if (count & 2) {
		memcpy(to + (count & 12), &word, 2);
		word >>= 16;
	}
	if (count & 1)
		to[count - 1] = word;
}

/* Barrett reduction of a 96-bit value to the CRC. */
INLINE uint32_t
lane_reduce(__m128i value)
{
	__m128i barrett = _mm_loadu_si128((const void *)crag_icrc_tables.barrett);
	__m128i quotient = _mm_clmulepi64_si128(value, barrett, 0x00);

	return ~(uint32_t)_mm_extract_epi32(value ^ _mm_clmulepi64_si128(quotient, barrett, 0x10),
					    2);
}
