/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC kernel for PCLMULQDQ, where a vector is a single lane. */
#define TARGET "pclmul,sse4.1"
#include "roce/wire/icrc_lane.h"

typedef __m128i vector;
#define MULTIPLY _mm_clmulepi64_si128
#define load_part lane_load_part
#define store_part lane_store_part
#define widen(lane) (lane)
#define broadcast(lane) (lane)
#define collapse(value) (value)

#include "roce/wire/icrc_fold.h"

const struct crag_icrc_kernel crag_icrc_128 = {"pclmul", kernel_sum, kernel_fill, kernel_drain,
					       kernel_sum_beside};
