/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/sched/round.h"

#include "roce/rc/internal.h"

bool
crag_worker_arm_watches(struct crag_worker *worker)
{
	bool any = false;

	for (int i = 0; i < CRAG_WATCHED_QPS; i++) {
		const struct crag_watch *watch = &worker->watches[i];

		if (watch->seq && !watch->qp->armed) {
			crag_qp_arm(watch->qp);
			any = true;
		}
	}
	return any;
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
