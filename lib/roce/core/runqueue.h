/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a QP asks its worker for attention: a turn to send, a look at the end of the burst, or a
 * timer. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/qp.h"

static inline void
crag_qp_schedule(struct crag_qp *qp)
{
	if (qp->runnable)
		return;

	struct crag_share *share = &qp->tenant->shares[qp->lane];

	if (TAILQ_EMPTY(&share->qps)) {
		TAILQ_INIT(&share->qps);
		TAILQ_INSERT_TAIL(&qp->worker->lanes[qp->lane].shares, share, link);
		qp->worker->runnable |= 1u << qp->lane;
	}
	qp->runnable = true;
	TAILQ_INSERT_TAIL(&share->qps, qp, run_link);
}

/* The QP must be runnable. */
static inline void
crag_qp_unschedule(struct crag_qp *qp)
{
	struct crag_share *share = &qp->tenant->shares[qp->lane];
	struct crag_lane *lane = &qp->worker->lanes[qp->lane];

	qp->runnable = false;
	TAILQ_REMOVE(&share->qps, qp, run_link);
	if (!TAILQ_EMPTY(&share->qps))
		return;
	TAILQ_REMOVE(&lane->shares, share, link);
	if (TAILQ_EMPTY(&lane->shares))
		qp->worker->runnable &= ~(1u << qp->lane);
}

/* Has crag_worker_settle look at the QP. Faults and completions take effect only there. */
static inline void
crag_qp_touch(struct crag_qp *qp)
{
	if (!qp->touched) {
		qp->touched = true;
		qp->next_touched = qp->worker->touched;
		qp->worker->touched = qp;
	}
}

static inline void
crag_qp_wake_at(struct crag_qp *qp, uint64_t ns)
{
	crag_timer_set(&qp->worker->wheel, &qp->timer, ns);
}
