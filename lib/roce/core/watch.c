/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/watch.h"
#include "roce/core/prefetch.h"

static void
ask_for_doorbell(struct crag_qp *qp)
{
	if (!qp->armed) {
		qp->armed = true;
		atomic_store_explicit(&qp->shared->armed, 1, memory_order_relaxed);
	}
}

void
crag_qp_arm(struct crag_qp *qp)
{
	ask_for_doorbell(qp);
	/* Pairs with the fence before crag_doorbell_ring. The caller looks at the queues again. */
	atomic_thread_fence(memory_order_seq_cst);
}

void
crag_qp_unwatch(struct crag_qp *qp)
{
	if (qp->watch)
		*qp->watch = (struct crag_watch){0};
	qp->watch = NULL;
}

/* Finishes arming the evicted QPs with one fence for all, and looks at their queues again. */
void
crag_worker_check_evicted(struct crag_worker *worker)
{
	atomic_thread_fence(memory_order_seq_cst);
	while (worker->evicted_count) {
		struct crag_qp *qp = worker->evicted[--worker->evicted_count];

		if (crag_ring_has(&qp->sq.ring, qp->sq.fetched))
			crag_qp_schedule(qp);
		else
			qp->sq_empty = !qp->watch;
	}
}

static void
evict(struct crag_worker *worker, struct crag_qp *qp)
{
	if (worker->evicted_count == CRAG_EVICTED_QPS)
		crag_worker_check_evicted(worker);
	ask_for_doorbell(qp);
	worker->evicted[worker->evicted_count++] = qp;
}

void
crag_qp_await_request(struct crag_qp *qp)
{
	struct crag_worker *worker = qp->worker;

	if (!qp->watch) {
		struct crag_watch *watch =
			&worker->watches[worker->next_watch++ % CRAG_WATCHED_QPS];

		if (watch->seq)
			evict(worker, watch->qp);
		if (watch->qp)
			crag_qp_unwatch(watch->qp);
		qp->watch = watch;
	}
	*qp->watch = (struct crag_watch){crag_ring_slot(&qp->sq.ring, qp->sq.fetched),
					 qp->sq.fetched + 1, qp};
}

void
crag_worker_doorbell(struct crag_worker *worker, struct crag_doorbell *bell)
{
	if (!atomic_load_explicit(&bell->top, memory_order_relaxed))
		return;

	struct crag_qp *qp;

	for (unsigned int i = 0; i < CRAG_DOORBELL_HINTS && worker->prefetching; i++)
		crag_prefetch_qp(worker,
				 atomic_load_explicit(&bell->recent[i], memory_order_relaxed));
	/*
	 * Each step clears the QP's private `armed`, so the walk ends even if the stack has a loop.
	 */
	for (uint32_t qpn = atomic_exchange(&bell->top, 0);
	     (qp = crag_table_find(&worker->shared->qps, qpn)) && qp->bell == bell && qp->armed;
	     qpn = atomic_load_explicit(&qp->shared->next, memory_order_relaxed)) {
		if (worker->prefetching)
			crag_prefetch_qp(worker, atomic_load_explicit(&qp->shared->ahead,
								      memory_order_relaxed));
		crag_prefetch_request(qp);
		qp->armed = qp->sq_empty = false;
		crag_qp_schedule(qp);
	}
}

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
