/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds ids by the numbers that messages carry, and by their deadlines. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define CM_BUCKETS (1u << 16)
#define CM_NEVER UINT64_MAX

struct crag_cm_id;

/* All zeros is one that is in no index. Several may have the same key. */
struct cm_entry {
	LIST_ENTRY(cm_entry) link;
	struct crag_cm_id *id;
	uint64_t scope;
	uint32_t number;
};

struct cm_index {
	uint64_t seed; /* peers choose the keys, and should not be able to choose a bucket */
	LIST_HEAD(cm_bucket, cm_entry) buckets[CM_BUCKETS];
};

void crag_cm_index_add(struct cm_index *index, struct cm_entry *entry, struct crag_cm_id *id,
		       uint64_t scope, uint32_t number);
void crag_cm_index_remove(struct cm_entry *entry);
struct cm_entry *crag_cm_index_first(struct cm_index *index, uint64_t scope, uint32_t number);
struct cm_entry *crag_cm_index_next(const struct cm_entry *entry);

#define CM_INDEX_FOREACH(entry, index, scope, number)                                              \
	for (const struct cm_entry *(entry) = crag_cm_index_first(index, scope, number); (entry);  \
	     (entry) = crag_cm_index_next(entry))

struct cm_timer {
	uint64_t deadline;
	uint32_t place; /* in the heap, from 1; 0 while not set */
};

/* A binary heap, with the earliest at 1. All zeros is an empty one. */
struct cm_timers {
	struct cm_timer **heap;
	uint32_t count;
	uint32_t room;
};

/* Makes room for `count` timers, so that setting one cannot fail. */
bool crag_cm_timers_reserve(struct cm_timers *timers, uint32_t count);
void crag_cm_timer_set(struct cm_timers *timers, struct cm_timer *timer, uint64_t deadline);
void crag_cm_timer_cancel(struct cm_timers *timers, struct cm_timer *timer);

static inline uint64_t
cm_timers_earliest(const struct cm_timers *timers)
{
	return timers->count ? timers->heap[1]->deadline : CM_NEVER;
}
