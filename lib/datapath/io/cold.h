/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fetches received frames ahead of their use. A frame that lies in DRAM, as after the DMA of most
 * NICs or a long wait, is handled far faster if all of it is fetched at once. One that is in a
 * cache is then a tenth slower, so the engine finds out which they are. For one engine.
 */
#pragma once

#include <rte_cycles.h>
#include <rte_mbuf_core.h>
#include <rte_prefetch.h>

#define CRAG_COLD_MIN_LENGTH 1024
#define CRAG_COLD_BURSTS 16 /* for each that is timed */
#define CRAG_COLD_HZ                                                                               \
	12500000 /* a load that takes longer than one period, 80 ns, came from DRAM                \
		  */
#define CRAG_COLD_VOTES 8

struct crag_cold {
	uint8_t bursts;
	uint8_t votes; /* up for each slow load, and down for each quick one */
};

/* Returns whether the frames of such bursts have been in DRAM. */
static inline bool
crag_frames_are_cold(struct crag_cold *cold, const struct rte_mbuf *sample)
{
	if (sample->data_len < CRAG_COLD_MIN_LENGTH)
		return false;
	if (!(++cold->bursts % CRAG_COLD_BURSTS)) {
		const char *middle =
			rte_pktmbuf_mtod_offset(sample, const char *, sample->data_len / 2);
		uint64_t times[3];

		/* The first interval shows what reading the clock costs. */
		for (int i = 0; i < 3; i++) {
			if (i == 2)
				__asm__ volatile("" : : "r"(*middle));
			times[i] = rte_rdtsc_precise();
		}
		if (times[2] - times[1] > times[1] - times[0] + rte_get_tsc_hz() / CRAG_COLD_HZ)
			cold->votes += cold->votes < CRAG_COLD_VOTES;
		else
			cold->votes -= cold->votes > 0;
	}
	return cold->votes > CRAG_COLD_VOTES / 2;
}

static inline void
crag_frame_prefetch(const struct rte_mbuf *frame, bool whole)
{
	const char *bytes = rte_pktmbuf_mtod(frame, const char *);

	rte_prefetch0(bytes);
	for (uint32_t at = RTE_CACHE_LINE_SIZE; whole && at < frame->data_len;
	     at += RTE_CACHE_LINE_SIZE)
		rte_prefetch1(bytes + at);
}
