/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a worker learns of new send requests. It polls the few send queues that became empty last.
 * Any other QP is armed, so that its client rings the doorbell. Only the worker's engine may call
 * these.
 */
#pragma once

#include "roce/core/runqueue.h"

/* For a QP whose send queue is empty: schedules it when its next request is posted. */
void crag_qp_await_request(struct crag_qp *qp);
/* Has the client ring for the next request. The caller must then look at the queues again. */
void crag_qp_arm(struct crag_qp *qp);
void crag_qp_unwatch(struct crag_qp *qp);

/* Schedules the QPs that a client has rung for. */
void crag_worker_doorbell(struct crag_worker *worker, struct crag_doorbell *bell);

/* Must end a round in which `evicted_count` is not 0. */
void crag_worker_check_evicted(struct crag_worker *worker);

/*
 * Before a sleep: arms the watched QPs too. Returns whether any was not armed yet. Its client may
 * then have posted without ringing, and only another round will find that request.
 */
bool crag_worker_arm_watches(struct crag_worker *worker);

/* Schedules the watched QPs that have a new request. */
static inline void
crag_worker_poll_watches(struct crag_worker *worker)
{
	for (int i = 0; i < CRAG_WATCHED_QPS; i++) {
		struct crag_watch *watch = &worker->watches[i];

		if (watch->seq &&
		    atomic_load_explicit(watch->seq, memory_order_relaxed) == watch->expected) {
			watch->seq = NULL;
			crag_qp_schedule(watch->qp);
		}
	}
}

/* Whether the requester has sent all that it had, and only the doorbell can bring more. */
static inline bool
crag_qp_awaits_doorbell(const struct crag_qp *qp)
{
	return qp->sq_empty && qp->sq.cursor == qp->sq.fetched;
}
