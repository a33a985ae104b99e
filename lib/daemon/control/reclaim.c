/* SPDX-License-Identifier: BSD-3-Clause */
/* Returns the memory of destroyed objects to the system, a little at each tick. */
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/cm/manager.h"
#include "daemon/control/control.h"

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
crag_reclaim(struct crag_device *device, uint32_t *most_objects)
{
	uint32_t left = crag_cm_id_count(device->manager->cm);

	for (int kind = 0; kind < CRAG_KIND_END; kind++)
		left += device->sessions->object_counts[kind];
	if (*most_objects < left)
		*most_objects = left;
	if (*most_objects - left < LEAST_FREED + left / LEAST_SHARE_FREED)
		return;
	*most_objects = left;
	trim_table(&device->shared.keys);
	trim_table(&device->shared.qps);
	trim_table(&device->shared.srqs);
	trim_table(&device->shared.ahs);
	malloc_trim(0);
}
