/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts one device together from its modules, and runs its control thread and its tap thread. */
#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include "daemon/device/device.h"

struct crag_control {
	struct crag_device *device;
	pthread_t threads[2]; /* the tap's, then the control thread */
	unsigned int thread_count;
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
	bool stopping;
	struct crag_source signals;
	struct crag_source stop;
	struct crag_source tick;
	uint32_t most_objects; /* since the heap was trimmed */
};

/* These are for the main thread. Close it even if it did not open. */
int crag_control_open(struct crag_control *control, const struct crag_config *config,
		      const struct crag_plan *plan);
int crag_control_start(struct crag_control *control);
void crag_control_stop(struct crag_control *control);
void crag_control_join(struct crag_control *control);
void crag_control_close(struct crag_control *control);

/* reclaim.c: for the control thread, at each tick. */
void crag_reclaim(struct crag_device *device, uint32_t *most_objects);
