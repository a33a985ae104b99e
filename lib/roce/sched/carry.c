/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/sched/carry.h"

#include "roce/core/watch.h"
#include "roce/rc/recovery.h"
#include "roce/selective/selective.h"
#include "roce/stall/stall.h"

/* A turn makes a QP watch its send queue again. */
void
crag_qp_pack(struct crag_qp *qp)
{
	crag_selective_forget(qp);
	if (qp->watch) {
		qp->sq_empty = false;
		crag_qp_schedule(qp);
	}
}

void
crag_qp_carry(struct crag_image *image, struct crag_qp *qp, void *records)
{
	crag_qp_carry_records(image, qp, records);
	crag_selective_carry(image, qp);
	crag_stall_carry(image, qp);
}

void
crag_qp_resume(struct crag_qp *qp, struct crag_tenant *tenant)
{
	uint64_t tick = qp->timer.tick;
	bool runnable = qp->runnable;

	qp->tenant = tenant;
	qp->timer.tick = 0;
	qp->runnable = false;
	if (tick)
		crag_timer_move(&qp->worker->wheel, &qp->timer, tick);
	if (runnable)
		crag_qp_schedule(qp);
	crag_selective_resume(qp);
	crag_stall_resume(qp);
	crag_table_adopt(&qp->worker->shared->qps, &qp->entry);
}

/* Every QP that waits for its peer has a timer. */
void
crag_worker_postpone(struct crag_worker *worker, uint64_t ns)
{
	struct crag_timer *timer;

	for (unsigned int slot = 0; slot < CRAG_WHEEL_SLOTS; slot++)
		LIST_FOREACH(timer, &worker->wheel.slots[slot], link)
			crag_recovery_postpone(
				(struct crag_qp *)((char *)timer - offsetof(struct crag_qp, timer)),
				ns);
}
