/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Learns from userfaultfd which pages of a region the program has unmapped, moved or dropped. A
 * thread that does so waits in the kernel until its event has been read.
 *
 * The caller holds the relay's lock, but for the first function. So none of the others allocates or
 * frees memory, which could be such an event.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "client/verbs/ranges.h"

struct vb_watch {
	struct vb_range pages; /* whole ones */
	bool has_lost;
	uint8_t lost[]; /* a bit for each page */
};

/* The caller frees it. */
struct vb_watch *vb_watch_create(uint64_t addr, uint64_t length);

/* Returns a descriptor that is readable while events wait, or -1 if the kernel refuses. */
int vb_watches_open(void);
void vb_watches_close(void);

bool vb_watch_begin(struct vb_watch *watch);
void vb_watch_end(struct vb_watch *watch);

/* Takes in every change that has begun. Returns whether there was one. */
bool vb_watches_catch_up(void);
/* How many bytes at the start of a range are still the region's. */
uint64_t vb_watch_kept(struct vb_watch *watch, uint64_t addr, uint64_t length);
