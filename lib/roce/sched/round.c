/* SPDX-License-Identifier: BSD-3-Clause */
/* The worker's clock and epoch. */
#include "roce/sched/round.h"

void
crag_worker_begin(struct crag_worker *worker, uint64_t now)
{
	worker->now = now;
	atomic_store_explicit(&worker->epoch, worker->shared->epoch, memory_order_release);
}

uint64_t
crag_worker_pause(struct crag_worker *worker)
{
	worker->epoch = UINT64_MAX;
	return crag_wheel_next(&worker->wheel);
}

void
crag_worker_resume(struct crag_worker *worker, uint64_t now)
{
	worker->epoch = 0;
	/* Either an engine that changes a key waits for this one, or this one finds the new key. */
	atomic_thread_fence(memory_order_seq_cst);
	crag_wheel_skip(&worker->wheel, now);
}
