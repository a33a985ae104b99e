/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN's sending rate: cut by CNPs, and raised by the time that passes without one. It has no
 * timer: the periods that have passed are made up for when the rate is next needed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CRAG_NS_PER_BYTE_AT_1_KBPS 8000000ull

/* Rates are in kb/s. */
struct crag_rate_config {
	_Atomic uint32_t line; /* the link's. The control thread may change it */
	uint32_t least;
	uint32_t step;
	uint32_t period_ns;
};

struct crag_rate {
	uint64_t since;	  /* the last cut, or the last whole period after it */
	uint64_t sent;	  /* bytes, since the last cut */
	uint32_t current; /* 0 for no limit */
	uint32_t target;
	uint16_t alpha; /* how congested the path has been of late, in 65,536ths */
	uint16_t calm;	/* periods since the last cut */
};

void crag_rate_cut(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now);

/* Brings the rate up to date. Once it is the link's, there is no limit any more. */
void crag_rate_recover(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now);
