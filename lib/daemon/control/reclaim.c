/* SPDX-License-Identifier: BSD-3-Clause */
/* Returns the memory of destroyed objects to the system, a little at each tick. */
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/cm/manager.h"

/* A trim walks all free chunks, of which there can be one for each object that is left. */
#define LEAST_FREED 4096
#define LEAST_SHARE_FREED 16

/* No other thread changes a table, and an engine reads the same zeros from a page that has gone. */
static void
trim_table(const struct crag_table *table)
{
	size_t page = getpagesize();
	uint8_t *end = (uint8_t *)(table->slots + table->mask + 1);
	uint8_t *at = (uint8_t *)table->slots + (-(uintptr_t)table->slots & (page - 1));

	for (uint8_t *first = at; at + page <= end; first = at += page) {
		while (at + page <= end && !*at && !memcmp(at, at + 1, page - 1))
			at += page;
		if (at > first)
			madvise(first, at - first, MADV_DONTNEED);
	}
}

void
crag_reclaim(struct crag_daemon *daemon)
{
	uint32_t left = crag_cm_id_count(daemon->manager->cm);

	crag_arenas_trim(&daemon->qp_memory);
	for (int kind = 0; kind < CRAG_KIND_END; kind++)
		left += daemon->objects[kind];
	if (daemon->most_objects < left)
		daemon->most_objects = left;
	if (daemon->most_objects - left < LEAST_FREED + left / LEAST_SHARE_FREED)
		return;
	daemon->most_objects = left;
	trim_table(&daemon->shared.keys);
	trim_table(&daemon->shared.qps);
	trim_table(&daemon->shared.srqs);
	trim_table(&daemon->shared.ahs);
	malloc_trim(0);
}
