/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine's clock: CLOCK_MONOTONIC, asked every few microseconds and carried forward by the cycle
 * counter, since asking costs as much as the rest of an idle round. It never runs backwards, and it
 * runs a little slow in between so as not to get ahead. Only its engine may call these.
 */
#pragma once

#include <time.h>

#include <rte_cycles.h>

#define CRAG_CLOCK_ASKS_A_SECOND 50000
#define CRAG_CLOCK_SHIFT 20

struct crag_clock {
	uint64_t asked_ns;
	uint64_t asked_cycles;
	uint64_t span;	/* in cycles */
	uint64_t scale; /* nanoseconds a cycle, shifted */
	uint64_t last;
};

/* Any thread may call this one. */
static inline uint64_t
crag_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline struct crag_clock
crag_clock_make(void)
{
	uint64_t hz = rte_get_tsc_hz(), scale = ((uint64_t)NS_PER_S << CRAG_CLOCK_SHIFT) / hz;

	return (struct crag_clock){.span = hz / CRAG_CLOCK_ASKS_A_SECOND,
				   .scale = scale - scale / 128};
}

static inline uint64_t
crag_clock_read(struct crag_clock *clock)
{
	uint64_t cycles = rte_rdtsc() - clock->asked_cycles;
	uint64_t now = clock->asked_ns + (cycles * clock->scale >> CRAG_CLOCK_SHIFT);

	if (unlikely(cycles >= clock->span)) {
		now = clock->asked_ns = crag_clock_ns(CLOCK_MONOTONIC);
		clock->asked_cycles = rte_rdtsc();
	}
	return clock->last = RTE_MAX(now, clock->last);
}
