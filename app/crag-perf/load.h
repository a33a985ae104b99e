/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The traffic. It posts and polls as any client does. The leading end makes the requests; the other
 * replies, or just keeps receives posted.
 */
#pragma once

#include "end.h"
#include "histogram.h"

struct perf_phase {
	bool ping_pong;
	double seconds;		  /* 0 for no limit */
	const _Atomic bool *stop; /* ends it sooner */
};

/* Only the leading end fills in more than the times. */
struct perf_totals {
	uint64_t ns;
	uint64_t cycles;
	uint64_t messages;
	uint64_t bulk_messages;
	/* The bulk QP's packets in flight, summed over the pings that could tell. */
	uint64_t bulk_packets, bulk_samples;
	struct perf_histogram round_trips; /* in cycles */
};

/* Both ends call this together. It returns when every message has completed. */
bool perf_load(struct perf_end *end, const struct perf_phase *phase, struct perf_totals *totals);
