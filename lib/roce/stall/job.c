/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a QP's stall, collects the accesses of its job, and accounts for its memory. */
#include <stdlib.h>

#include "roce/stall/private.h"

/* What the stalled QPs of one context and of one user may hold of an engine's memory. */
#define CONTEXT_BYTES ((size_t)16 << 20)
#define USER_BYTES ((size_t)256 << 20)

void
crag_stall_charge_owner(struct crag_qp *qp, ssize_t bytes)
{
	qp->tenant->stalled_bytes += bytes;
	if (qp->space)
		qp->space->stalled_bytes[qp->worker->index] += bytes;
}

void
crag_stall_charge_job(struct crag_stall *stall, ssize_t bytes)
{
	stall->job_bytes += bytes;
	crag_stall_charge_owner(stall->qp, bytes);
}

/* An XRC target has no context, and stores into the regions of any. */
bool
crag_stall_over_limit(const struct crag_qp *qp)
{
	const struct crag_space *space = qp->space;

	if (space && space->stalled_bytes[qp->worker->index] > CONTEXT_BYTES)
		return true;
	return qp->tenant->stalled_bytes > USER_BYTES && (!space || space->relays);
}

static struct crag_stall *
stall_of(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	if (stall || !(stall = malloc(sizeof(*stall))))
		return stall;
	memset(stall, 0, offsetof(struct crag_stall, frames));
	stall->qp = qp;
	STAILQ_INIT(&stall->held);
	crag_stall_charge_owner(qp, sizeof(*stall));
	qp->worker->stall_count++;
	return qp->stall = stall;
}

void
crag_stall_free(struct crag_worker *worker, struct crag_stall *stall)
{
	worker->stall_count--;
	free(stall);
}

void
crag_stall_detach(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	crag_stall_charge_owner(qp, -(ssize_t)sizeof(*stall));
	qp->stall = NULL;
	stall->qp = NULL;
	if (stall->phase != STALL_WAITING)
		crag_stall_free(qp->worker, stall);
}

/* Without memory for a stall, the accesses fail. */
struct crag_stall *
crag_stall_collect(struct crag_qp *qp)
{
	struct crag_copier *copier = &qp->worker->copier;
	struct crag_stall *stall = STAILQ_EMPTY(&copier->deferred) ? NULL : stall_of(qp);
	const struct crag_access *access;

	copier->deferring = false;
	crag_qp_touch(qp);
	if (!stall) {
		crag_accesses_fail(&copier->deferred);
		return NULL;
	}
	if (stall->phase == STALL_OPEN) {
		stall->phase = STALL_COLLECTING;
		stall->job = (struct crag_relay_job){.epoch = qp->worker->epoch};
		STAILQ_INIT(&stall->job.accesses);
	}
	STAILQ_FOREACH(access, &copier->deferred, link) {
		if (!stall->holds_responder && access->on_fault.fault == &qp->resp.fault) {
			stall->holds_responder = true;
			stall->first_psn = access->on_fault.psn;
		}
		stall->has_atomic |= access->kind == CRAG_ACCESS_ATOMIC;
		crag_stall_charge_job(stall, (ssize_t)(sizeof(*access) + access->length));
	}
	STAILQ_CONCAT(&stall->job.accesses, &copier->deferred);
	return stall;
}
