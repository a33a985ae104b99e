/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes what the engines read without a lock, while every one of them is between two rounds. */
#include "daemon/reload/private.h"

struct pause {
	struct crag_device *device;
	unsigned int held; /* engines */
};

static void
set_weights(struct crag_worker *worker, const struct crag_qos *qos)
{
	for (unsigned int lane = 0; lane < CRAG_LANES; lane++)
		worker->lanes[lane].weight = 1;
	for (unsigned int i = 0; qos->enabled && i < qos->count; i++)
		worker->lanes[qos->classes[i].number].weight = qos->classes[i].weight;
}

/* Each engine calls the next and waits for it, and the last makes the change. */
static int
hold(void *argument)
{
	struct pause *pause = argument;
	struct crag_device *device = pause->device;
	struct crag_shared *shared = &device->shared;

	if (pause->held < shared->worker_count - 1)
		return crag_engines_call(device->engines, ++pause->held, hold, pause);

	/* That is the link's speed, and no setting. */
	uint32_t line = shared->congestion.rate.line;

	shared->congestion = device->config.congestion;
	shared->congestion.rate.line = line;
	for (unsigned int i = 0; i < shared->worker_count; i++)
		set_weights(shared->workers[i], &device->config.qos);
	return 0;
}

void
crag_reload_engines(struct crag_device *device)
{
	crag_engines_call(device->engines, 0, hold, &(struct pause){.device = device});
}
