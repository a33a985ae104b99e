/* SPDX-License-Identifier: BSD-3-Clause */
/* What bank.c and bank_carry.c share. */
#pragma once

#include <liburing.h>

#include "roce/memory/bank.h"

#define CACHED_BANKS 64

/* One engine's. That of an earlier daemon has only rings, which copy through the device's own. */
struct crag_bank_cache {
	uint8_t *area; /* two huge pages long, so that it holds a whole one */
	uint8_t *staging;
	int file; /* of the staging area, or -1 */
	unsigned int engine;
	bool takes_lists;
	unsigned int latest;
	unsigned int victim;
	unsigned int ring_count;
	_Atomic uintptr_t tags[CACHED_BANKS];
	struct io_uring rings[CACHED_BANKS];
};
