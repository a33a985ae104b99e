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
	uint32_t current; /* 0 for no limit */
	uint32_t target;
	uint16_t alpha;	     /* how congested the path has been of late, in 65,536ths */
	uint16_t calm;	     /* periods since the last CNP that counted */
	uint32_t cnps;	     /* since that one */
	uint32_t frames;     /* the QP's count of them, at that one */
	uint32_t round_trip; /* ns, or 0. The QP keeps this up to date, and `bytes` too */
	uint64_t bytes;	     /* sent since the last cut */
	uint64_t cut_at;
	uint64_t since; /* when this period began */
};

/* For each CNP. `frames` is how many the QP has ever sent. */
void crag_rate_notify(struct crag_rate *rate, const struct crag_rate_config *config,
		      uint32_t frames, uint64_t now);

/* Brings the rate up to date. Once it is the link's, there is no limit any more. */
void crag_rate_recover(struct crag_rate *rate, const struct crag_rate_config *config, uint64_t now);
