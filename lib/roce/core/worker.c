/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>

#include "abi/control.h"
#include "roce/core/worker.h"
#include "roce/wire/ecn.h"

int
crag_shared_init(struct crag_shared *shared, int event_fd)
{
	shared->congestion = (struct crag_congestion_config)CRAG_CONGESTION_DEFAULTS;
	crag_event_hub_init(&shared->events, event_fd);
	if (crag_table_init(&shared->keys, CRAG_MAX_MR + CRAG_MAX_MW, true) ||
	    crag_table_init(&shared->qps, CRAG_MAX_QP, false) ||
	    crag_table_init(&shared->srqs, CRAG_MAX_SRQ, false) ||
	    crag_table_init(&shared->ahs, CRAG_MAX_AH, false))
		return -ENOMEM;
	return 0;
}

void
crag_shared_free(struct crag_shared *shared)
{
	crag_table_free(&shared->keys);
	crag_table_free(&shared->qps);
	crag_table_free(&shared->srqs);
	crag_table_free(&shared->ahs);
}

void
crag_worker_set_pressure(struct crag_worker *worker, enum crag_pressure pressure)
{
	worker->pressure = pressure;
	worker->max_plain_ecn = pressure ? 0 : CRAG_ECN_CAPABLE;
}

void
crag_worker_init(struct crag_worker *worker, struct crag_shared *shared, uint64_t now)
{
	memset(worker, 0, sizeof(*worker));
	worker->shared = shared;
	worker->index = shared->worker_count++;
	worker->now = now;
	worker->wheel.tick = now >> CRAG_TICK_SHIFT;
	crag_worker_set_pressure(worker, CRAG_PRESSURE_NONE);
	TAILQ_INIT(&worker->sr.ready);
	for (int i = 0; i < CRAG_LANES; i++) {
		TAILQ_INIT(&worker->lanes[i].shares);
		worker->lanes[i].weight = 1;
	}
	crag_relays_init(&worker->relays, &shared->keys, &shared->atomics, &worker->copier,
			 worker->index);
	shared->workers[worker->index] = worker;
}
