/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A window that follows the delay, and takes light loss for noise. It changes once a round trip.
 * doc/selective-repeat.md has the rules.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CRAG_DELAY_SCALE 16 /* a window's units in one packet */

/* Times are in ns. */
struct crag_delay_window {
	uint32_t size;
	uint32_t ceiling; /* that loss has set */
	uint32_t base;	  /* the round trip of an empty path; 0 until measured */
	/* The shortest round trips of this epoch, this round and the round before; or 0. */
	uint32_t epoch_least;
	uint32_t least;
	uint32_t previous;
	uint32_t round_began;
	uint16_t delivered; /* packets, since loss was last judged */
	uint16_t lost;
	uint8_t noise;	    /* the loss that a smaller window does not cure, in 1024ths */
	bool cut : 1;	    /* when loss was last judged */
	bool used : 1;	    /* half of it or more has been in flight in this round */
	bool lossy : 1;	    /* in this round */
	bool congested : 1; /* it has met a queue or loss in this epoch */
	bool queued : 1;    /* in the round before, it was used and met a queue or heavy loss */
};

struct crag_delay_bounds {
	/* The QP's packets in the queue, times the queue's delay, at which the window settles. */
	uint32_t backlog;
	uint32_t floor; /* delay does not take the window below this many packets */
	uint32_t most;
};

void crag_delay_init(struct crag_delay_window *window, uint32_t packets);

/* Takes a round trip. Returns whether the round is over, and crag_delay_adjust is due. */
bool crag_delay_sample(struct crag_delay_window *window, uint32_t round_trip, uint64_t now);
void crag_delay_adjust(struct crag_delay_window *window, struct crag_delay_bounds bounds,
		       uint64_t now);

/* For a round trip that says nothing of the window, since the QP was pausing.
 */
void crag_delay_sample_base(struct crag_delay_window *window, uint32_t round_trip);
/* Forgets the round trips from before the epoch that ends, since the route may have changed. */
void crag_delay_end_epoch(struct crag_delay_window *window);

/* Shrinks a larger window to that many packets, from which it may grow as usual. */
void crag_delay_limit(struct crag_delay_window *window, uint32_t packets);

/* Counts packets that have arrived, and packets that have been taken for lost. */
void crag_delay_count(struct crag_delay_window *window, uint32_t delivered, uint32_t lost);

static inline uint32_t
crag_delay_packets(const struct crag_delay_window *window)
{
	return window->size / CRAG_DELAY_SCALE;
}
