/* SPDX-License-Identifier: BSD-3-Clause */
/* The bad link in front of one receive queue. It is handed its clock. For that queue's engine. */
#pragma once

#include <stdbool.h>

#include "impair/impair.h"

struct crag_impair_config {
	uint64_t seed;
	double loss; /* chances, from 0 to 1 */
	double corrupt;
	double duplicate;
	double reorder;
	uint64_t delay; /* ns */
	uint64_t paths;
	uint64_t skew;	/* ns that the slowest path adds to the delay */
	uint64_t rate;	/* bit/s; 0 for no limit */
	uint64_t queue; /* the most bytes that wait for that rate */
	uint64_t mark;	/* a frame that finds more bytes waiting is marked; 0 for never */
	uint64_t limit; /* the most frames that are queued or delayed */
};

/* Parses "KEY=VALUE,...". `port` gets that key's value, and is left alone without it. */
int crag_impair_parse(const char *arguments, struct crag_impair_config *config, char *port,
		      size_t port_size, char *why, size_t why_size);

/* Whether a frame may leave later than it came. */
static inline bool
crag_impair_holds(const struct crag_impair_config *config)
{
	return config->duplicate > 0 || config->reorder > 0 || config->delay || config->skew ||
	       config->rate;
}

struct crag_impair_link;

/* Links of one seed but another `index` draw other numbers. Returns NULL without memory. */
struct crag_impair_link *crag_impair_link_new(const struct crag_impair_config *config,
					      unsigned int index);
void crag_impair_link_free(struct crag_impair_link *link);

/* Takes `count` frames, and puts in their place up to `room` that are due. Returns how many. */
unsigned int crag_impair_link_pass(struct crag_impair_link *link, struct rte_mbuf **frames,
				   unsigned int count, unsigned int room, uint64_t now);

/* Any thread. Adds to `sum`. */
void crag_impair_link_count(const struct crag_impair_link *link, struct crag_impair_counters *sum);
