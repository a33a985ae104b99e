/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC kernel for VPCLMULQDQ with AVX2. */
#define TARGET "pclmul,vpclmulqdq,avx2"
#include "roce/wire/icrc_lane.h"

typedef __m256i vector;
#define MULTIPLY _mm256_clmulepi64_epi128
#define widen _mm256_zextsi128_si256
#define broadcast _mm256_broadcastsi128_si256

INLINE vector
load_part(const uint8_t *from, size_t count)
{
	__m128i rest = lane_load_part(from + (count & 16), count & 15);

	return count & 16 ? _mm256_set_m128i(rest, _mm_loadu_si128((const void *)from))
			  : widen(rest);
}

INLINE void
store_part(uint8_t *to, vector value, size_t count)
{
	__m128i lane = _mm256_castsi256_si128(value);

	if (count & 16) {
		_mm_storeu_si128((void *)to, lane);
		lane = _mm256_extracti128_si256(value, 1);
	}
	lane_store_part(to + (count & 16), lane, count & 15);
}

INLINE __m128i
collapse(vector value)
{
	return _mm256_castsi256_si128(value) ^ _mm256_extracti128_si256(value, 1);
}

#include "roce/wire/icrc_fold.h"

const struct crag_icrc_kernel crag_icrc_256 = {"vpclmul256", kernel_sum, kernel_fill, kernel_drain,
					       kernel_sum_beside};
