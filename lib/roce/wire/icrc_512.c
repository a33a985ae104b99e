/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC kernel for VPCLMULQDQ with AVX-512, whose byte masks take any tail in one step. */
#define TARGET "pclmul,vpclmulqdq,avx512f,avx512bw,avx512vl"
#include "roce/wire/icrc_lane.h"

typedef __m512i vector;
#define MULTIPLY _mm512_clmulepi64_epi128
#define widen _mm512_zextsi128_si512
#define broadcast _mm512_broadcast_i32x4

INLINE vector
load_part(const uint8_t *from, size_t count)
{
	return _mm512_maskz_loadu_epi8((1ull << count) - 1, from);
}

INLINE void
store_part(uint8_t *to, vector value, size_t count)
{
	_mm512_mask_storeu_epi8(to, (1ull << count) - 1, value);
}

INLINE __m128i
collapse(vector value)
{
	__m256i half = _mm512_castsi512_si256(value) ^ _mm512_extracti64x4_epi64(value, 1);

	return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
}

#include "roce/wire/icrc_fold.h"

const struct crag_icrc_kernel crag_icrc_512 = {"vpclmul512", kernel_sum, kernel_fill, kernel_drain,
					       kernel_sum_beside};
