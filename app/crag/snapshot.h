/* SPDX-License-Identifier: BSD-3-Clause */
/* All the numbers of several devices at one time. Main thread only. */
#pragma once

#include "listing.h"

struct snapshot {
	unsigned int count;
	struct snapshot_device {
		json_t *stats;
		struct listing listing;
	} devices[CRAG_MAX_DEVICES + 1]; /* the one after the last has no `stats` */
};

/* Returns NULL, or the device that has failed. Free the snapshot either way. */
const struct device *snapshot_take(struct device *devices, unsigned int count,
				   struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
