/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/cm/index.h"

#include <stdlib.h>

#define ODD_MIXER 0xd6e8feb86659fd93ull

static struct cm_bucket *
bucket_of(struct cm_index *index, uint64_t scope, uint32_t number)
{
	uint64_t hash = (scope ^ index->seed) * ODD_MIXER;

	hash = (hash ^ hash >> 32 ^ number) * ODD_MIXER;
	return &index->buckets[(hash >> 32) % CM_BUCKETS];
}

void
crag_cm_index_add(struct cm_index *index, struct cm_entry *entry, struct crag_cm_id *id,
		  uint64_t scope, uint32_t number)
{
	struct cm_bucket *bucket = bucket_of(index, scope, number);

	*entry = (struct cm_entry){.id = id, .scope = scope, .number = number};
	LIST_INSERT_HEAD(bucket, entry, link);
}

void
crag_cm_index_remove(struct cm_entry *entry)
{
	if (entry->id)
		LIST_REMOVE(entry, link);
	entry->id = NULL;
}

static struct cm_entry *
search(struct cm_entry *entry, uint64_t scope, uint32_t number)
{
	while (entry && (entry->scope != scope || entry->number != number))
		entry = LIST_NEXT(entry, link);
	return entry;
}

struct cm_entry *
crag_cm_index_first(struct cm_index *index, uint64_t scope, uint32_t number)
{
	return search(LIST_FIRST(bucket_of(index, scope, number)), scope, number);
}

struct cm_entry *
crag_cm_index_next(const struct cm_entry *entry)
{
	return search(LIST_NEXT(entry, link), entry->scope, entry->number);
}

bool
crag_cm_timers_reserve(struct cm_timers *timers, uint32_t count)
{
	if (count < timers->room)
		return true;

	struct cm_timer **heap = reallocarray(timers->heap, 2 * count, sizeof(void *));

	if (!heap)
		return false;
	timers->heap = heap;
	timers->room = 2 * count;
	return true;
}

static void
put(struct cm_timers *timers, struct cm_timer *timer, uint32_t place)
{
	timers->heap[place] = timer;
	timer->place = place;
}

/* Fills the hole at `place`, after moving it up or down to where the timer belongs. */
static void
settle(struct cm_timers *timers, struct cm_timer *timer, uint32_t place)
{
	struct cm_timer **heap = timers->heap;

	for (; place > 1 && heap[place / 2]->deadline > timer->deadline; place /= 2)
		put(timers, heap[place / 2], place);
	for (uint32_t child; (child = 2 * place) <= timers->count; place = child) {
		child += child < timers->count && heap[child + 1]->deadline < heap[child]->deadline;
		if (heap[child]->deadline >= timer->deadline)
			break;
		put(timers, heap[child], place);
	}
	put(timers, timer, place);
}

void
crag_cm_timer_set(struct cm_timers *timers, struct cm_timer *timer, uint64_t deadline)
{
	timer->deadline = deadline;
	settle(timers, timer, timer->place ? timer->place : ++timers->count);
}

void
crag_cm_timer_cancel(struct cm_timers *timers, struct cm_timer *timer)
{
	if (!timer->place)
		return;

	struct cm_timer *last = timers->heap[timers->count--];

	if (last != timer)
		settle(timers, last, timer->place);
	timer->place = 0;
}
