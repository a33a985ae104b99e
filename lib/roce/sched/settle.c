/* SPDX-License-Identifier: BSD-3-Clause */
/* The end of a burst: finishes its copies, then publishes completions and acts on failures. */
#include "roce/core/prefetch.h"
#include "roce/core/retire.h"
#include "roce/rc/response.h"
#include "roce/sched/round.h"
#include "roce/stall/stall.h"

/* A QP with nothing left to do loses its turn and its timer, which would only cost cache misses. */
static void
release_idle(struct crag_qp *qp)
{
	if (qp->sq.retired != qp->sq.fetched || crag_responses_pending(qp) || qp->congested ||
	    (qp->selective & CRAG_SR_BUSY))
		return;
	crag_timer_cancel(&qp->worker->wheel, &qp->timer);
	if (qp->runnable)
		crag_qp_unschedule(qp);
}

static void
fail_responder(struct crag_qp *qp)
{
	uint8_t syndrome = crag_responder_report_fault(qp);

	if (crag_qp_reliable(qp))
		crag_responses_abort(qp, syndrome);
	qp->resp.fault.cause = 0;
	crag_qp_flush(qp);
}

static void
settle_qp(struct crag_qp *qp)
{
	if (crag_qp_is_sending(qp))
		crag_requests_retire(qp);
	if (crag_qp_awaits_doorbell(qp) && crag_qp_is_sending(qp))
		release_idle(qp);
	if (crag_unlikely(qp->resp.fault.cause))
		fail_responder(qp);
	if (crag_unlikely(qp->overrun) && qp->state != IBV_QPS_ERR) {
		crag_qp_fail(qp, IBV_QPS_ERR,
			     "its completion queue overran: poll it sooner, or make it larger");
		crag_qp_raise(qp, IBV_EVENT_QP_FATAL);
		crag_qp_flush(qp);
	}
}

void
crag_worker_settle(struct crag_worker *worker)
{
	unsigned int count = 0;

	crag_copier_finish(&worker->copier);
	if (crag_unlikely(worker->stall_count))
		crag_stalls_keep_recv_cqes(worker);
	crag_recv_cqes_publish(worker);
	for (struct crag_qp *qp; (qp = worker->touched); count++) {
		worker->touched = qp->next_touched;
		qp->touched = false;
		if (!crag_unlikely(qp->stall)) {
			settle_qp(qp);
		} else if (crag_stall_settle(qp)) {
			settle_qp(qp);
			crag_qp_schedule(qp);
		}
	}
	worker->prefetching = count >= CRAG_PREFETCH_QPS;
	if (worker->notice_count)
		crag_cq_notify(worker);
}
