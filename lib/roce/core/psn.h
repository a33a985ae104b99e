/* SPDX-License-Identifier: BSD-3-Clause */
/* Arithmetic on PSNs and ring positions, which wrap around. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool
crag_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline uint32_t
crag_min(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

/* The 32-bit PSN nearest to `near` whose low 24 bits are `psn`. */
static inline uint32_t
crag_psn_widen(uint32_t psn, uint32_t near)
{
	return near + (uint32_t)((int32_t)((psn - near) << 8) >> 8);
}
