/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes a stall through its phases, and publishes or cancels the results of its job. */
#include "roce/core/retire.h"
#include "roce/rc/recovery.h"
#include "roce/rc/response.h"
#include "roce/stall/private.h"

/* How long a QP waits whose owner is over the limits on stalled memory. */
#define RETRY_NS 1000000
/* The RNR timer code for a peer that has waited long: 164 ms. */
#define RNR_TIMER 28

void
crag_stalls_keep_recv_cqes(struct crag_worker *worker)
{
	unsigned int left = 0;

	for (unsigned int i = 0; i < worker->recv_cqe_count; i++) {
		const struct crag_recv_cqe *recv_cqe = &worker->recv_cqes[i];
		struct crag_stall *stall = recv_cqe->qp->stall;

		if (stall && stall->phase == STALL_COLLECTING)
			stall->recv_cqes[stall->recv_cqe_count++] = *recv_cqe;
		else
			worker->recv_cqes[left++] = *recv_cqe;
	}
	worker->recv_cqe_count = left;
}

/* Timers skip a stalled QP, so that it handles its held ACKs before any timeout. */
static void
check_deadlines(struct crag_qp *qp)
{
	if (crag_qp_is_sending(qp))
		crag_recovery_timer(qp);
}

static void
end_if_empty(struct crag_qp *qp)
{
	if (qp->stall->phase == STALL_OPEN && !qp->stall->held_count) {
		crag_stall_detach(qp);
		check_deadlines(qp);
	}
}

bool
crag_stall_settle(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	if (stall->phase == STALL_COLLECTING) {
		stall->phase = STALL_WAITING;
		stall->since = qp->worker->now;
		stall->sends_next = !stall->frame_count;
		crag_relays_start(&qp->worker->relays, &stall->job);
	}
	if (stall->phase == STALL_WAITING || stall->phase == STALL_SENDING)
		return false;
	stall->phase = STALL_OPEN;
	end_if_empty(qp);
	return true;
}

void
crag_stalls_poll(struct crag_worker *worker)
{
	struct crag_relay_jobs *finished = &worker->relays.finished;

	crag_relays_poll(&worker->relays);
	for (struct crag_relay_job *job; (job = TAILQ_FIRST(finished));) {
		struct crag_stall *stall = (struct crag_stall *)job;

		TAILQ_REMOVE(finished, job, link);
		stall->phase = STALL_SENDING;
		if (stall->qp)
			crag_qp_schedule(stall->qp);
		else
			crag_stall_free(worker, stall);
	}
}

/* The responder's first PSN that waits for the job. */
static uint32_t
first_undone(const struct crag_stall *stall)
{
	return stall->holds_responder ? stall->first_psn : stall->qp->resp.psn;
}

static bool
has_requests(const struct crag_stall *stall)
{
	for (unsigned int i = 0; i < stall->frame_count; i++)
		if (stall->frames[i].on_fault.fault == &stall->qp->req.fault)
			return true;
	return false;
}

/* The job's receives from PSN `flushed` on did not get their bytes. */
static void
publish_recv_cqes(struct crag_stall *stall, uint32_t flushed)
{
	for (unsigned int i = 0; i < stall->recv_cqe_count; i++) {
		struct crag_recv_cqe *recv_cqe = &stall->recv_cqes[i];
		const struct crag_rq *rq = crag_responder_queue(stall->qp, recv_cqe->srqn);

		if (!rq || (rq->cq && rq->cq != recv_cqe->cq))
			continue;
		if (crag_before(recv_cqe->psn, flushed))
			crag_recv_cqe_publish(recv_cqe);
		else
			crag_recv_cqe_flush(recv_cqe);
	}
	stall->recv_cqe_count = 0;
}

/* Completes and acknowledges only what came before the job. */
static void
undo_job(struct crag_stall *stall)
{
	struct crag_qp *qp = stall->qp;
	struct crag_responder *resp = &qp->resp;
	uint32_t undone = first_undone(stall);

	publish_recv_cqes(stall, undone);
	crag_stall_drop_frames(stall);
	if (!crag_before(resp->ack_psn, undone))
		resp->ack_psn = undone - 1;
	resp->ack_due = crag_qp_reliable(qp) && resp->established && !resp->fault.cause &&
					resp->response_next == resp->response_count
				? CRAG_ACK_NO_CREDITS
				: 0;
	resp->response_next = resp->response_count;
}

/* Returns whether frames are left. */
static bool
publish_results(struct crag_stall *stall, unsigned int limit)
{
	struct crag_qp *qp = stall->qp;

	if (stall->job.cancelled) {
		undo_job(stall);
		qp->resp.fault.cause = 0;
		crag_qp_flush(qp);
	}
	if (!crag_stall_send_frames(stall, limit))
		return true;
	if (has_requests(stall))
		crag_recovery_postpone(qp, qp->worker->now - stall->since);
	if (stall->has_atomic)
		crag_response_complete(qp, stall->job.before);
	publish_recv_cqes(stall, qp->resp.psn);
	crag_stall_drop_frames(stall);
	stall->has_atomic = stall->holds_responder = stall->nak_due = false;
	stall->phase = STALL_SETTLING;
	crag_qp_touch(qp);
	return false;
}

bool
crag_stall_takes_turn(struct crag_qp *qp, unsigned int limit, bool *more)
{
	struct crag_stall *stall = qp->stall;

	*more = false;
	if (!stall) {
		if (!crag_stall_over_limit(qp) || qp->state == IBV_QPS_ERR)
			return false;
		crag_qp_wake_at(qp, qp->worker->now + RETRY_NS);
	} else if (stall->phase == STALL_WAITING) {
		if (stall->nak_due && !stall->job.cancelled)
			crag_response_send_rnr(qp, first_undone(stall), RNR_TIMER);
		stall->nak_due = false;
	} else if (stall->phase == STALL_SENDING) {
		*more = publish_results(stall, limit);
	} else if (stall->phase == STALL_OPEN) {
		stall->sends_next = !stall->sends_next;
		if (!stall->sends_next)
			return false;
		crag_stall_replay(qp);
		check_deadlines(qp);
		crag_qp_touch(qp);
		/* Completions and faults take effect before its next turn. */
		if (stall->phase == STALL_OPEN)
			stall->phase = STALL_SETTLING;
	}
	return true;
}

bool
crag_stall_cancel(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	while (stall->held_count)
		crag_stall_drop_packet(stall);
	if (stall->phase == STALL_OPEN) {
		crag_stall_detach(qp);
		return false;
	}
	stall->job.cancelled = true;
	if (stall->phase == STALL_WAITING)
		crag_relays_cancel(&qp->worker->relays, &stall->job);
	return true;
}

void
crag_stall_abandon(struct crag_qp *qp)
{
	if (crag_stall_cancel(qp)) {
		undo_job(qp->stall);
		crag_stall_detach(qp);
	}
}
