/* SPDX-License-Identifier: BSD-3-Clause */
#include "snapshot.h"

const struct device *
snapshot_take(struct device *devices, unsigned int count, struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){.count = count};
	for (unsigned int i = 0; i < count; i++) {
		struct snapshot_device *each = &snapshot->devices[i];

		each->stats = device_report(&devices[i], CRAG_OP_STATS);
		if (!each->stats || listing_fetch(&devices[i], &each->listing))
			return &devices[i];
	}
	return NULL;
}

void
snapshot_free(struct snapshot *snapshot)
{
	for (unsigned int i = 0; i < snapshot->count; i++) {
		json_decref(snapshot->devices[i].stats);
		listing_free(&snapshot->devices[i].listing);
	}
	snapshot->count = 0;
}
