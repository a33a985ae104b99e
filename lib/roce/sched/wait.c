/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/sched/wait.h"
#include "roce/rc/rules.h"
#include "roce/stall/stall.h"

const char *
crag_qp_wait_name(enum crag_qp_wait wait)
{
	static const char *const names[CRAG_WAIT_END] = {
		[CRAG_WAIT_NOT_READY] = "not-ready",
		[CRAG_WAIT_ERROR] = "error",
		[CRAG_WAIT_MEMORY] = "memory",
		[CRAG_WAIT_TURN] = "turn",
		[CRAG_WAIT_MEMORY_LIMIT] = "memory-limit",
		[CRAG_WAIT_NEIGHBOUR] = "neighbour",
		[CRAG_WAIT_RNR] = "rnr-timer",
		[CRAG_WAIT_RATE] = "rate",
		[CRAG_WAIT_ENGINES] = "engines",
		[CRAG_WAIT_PROBE] = "probe",
		[CRAG_WAIT_RD_ATOMIC] = "rd-atomic",
		[CRAG_WAIT_WINDOW] = "window",
		[CRAG_WAIT_FENCE] = "fence",
		[CRAG_WAIT_ACK] = "ack",
		[CRAG_WAIT_IDLE] = "idle",
	};

	return names[wait];
}

/* A UD QP has no route of its own: the request at the cursor names one. */
static bool
awaits_neighbour(const struct crag_qp *qp)
{
	const struct crag_hop *hop = qp->route.hop;

	if (qp->transport == CRAG_UD && qp->sq.cursor != qp->sq.fetched) {
		struct crag_request request;

		crag_request_read(qp, qp->sq.cursor, &request);

		const struct crag_ah *ah =
			crag_table_find(&qp->worker->shared->ahs, request.head.ud.ah);

		hop = ah ? ah->route.hop : NULL;
	}
	return hop && crag_hop_state(crag_hop_load(hop)) == CRAG_HOP_RESOLVING;
}

static bool
is_paced(const struct crag_qp *qp)
{
	return (qp->congested & CRAG_CONGESTION_PACED) && qp->congestion.send_at > qp->worker->now;
}

static bool
has_work(const struct crag_qp *qp)
{
	return qp->sq.cursor != qp->sq.fetched || crag_responses_pending(qp) ||
	       (qp->shared && crag_qp_may_fetch(qp) && crag_ring_has(&qp->sq.ring, qp->sq.fetched));
}

/* For a QP that has fetched a request and not sent all of it. */
static enum crag_qp_wait
wait_of_cursor(const struct crag_qp *qp)
{
	const struct crag_sq *sq = &qp->sq;
	const struct crag_sent *sent = crag_sq_record(sq, sq->cursor);
	uint32_t packets = 1;

	if (qp->req.failure && !crag_before(sq->cursor, qp->req.failed_at))
		return CRAG_WAIT_ACK;
	if (crag_sent_kind(sent) == CRAG_REQUEST_LOCAL && crag_qp_awaits_epoch(qp))
		return CRAG_WAIT_ENGINES;
	if (crag_sent_kind(sent) >= CRAG_REQUEST_READ) {
		if (sq->psn == sq->high && crag_rd_atomic_full(qp))
			return CRAG_WAIT_RD_ATOMIC;
		packets =
			crag_rd_atomic_packets(qp, sent, sq->psn, crag_sq_end_psn(sq, sq->cursor));
	}
	/* If nothing else holds it, it is paced, and its timer is due. */
	return crag_window_admits(qp, packets) ? CRAG_WAIT_RATE : CRAG_WAIT_WINDOW;
}

static bool
is_fenced(const struct crag_qp *qp)
{
	struct crag_request request;

	if (!crag_ring_has(&qp->sq.ring, qp->sq.fetched))
		return false;
	crag_request_read(qp, qp->sq.fetched, &request);
	return crag_request_is_fenced(qp, &request);
}

enum crag_qp_wait
crag_qp_wait(const struct crag_qp *qp)
{
	const struct crag_sq *sq = &qp->sq;

	if (qp->state < IBV_QPS_RTR)
		return CRAG_WAIT_NOT_READY;
	if (qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE)
		return CRAG_WAIT_ERROR;
	if (qp->stall)
		return CRAG_WAIT_MEMORY;
	if (qp->runnable)
		return CRAG_WAIT_TURN;
	if (qp->worker->stall_count && crag_stall_over_limit(qp))
		return CRAG_WAIT_MEMORY_LIMIT;
	if (awaits_neighbour(qp))
		return CRAG_WAIT_NEIGHBOUR;
	if (qp->req.rnr_until)
		return CRAG_WAIT_RNR;
	if (is_paced(qp) && has_work(qp))
		return CRAG_WAIT_RATE;
	if (qp->req.probing)
		return CRAG_WAIT_PROBE;
	if (sq->cursor != sq->fetched)
		return wait_of_cursor(qp);
	if (sq->retired == sq->fetched)
		return CRAG_WAIT_IDLE;
	return is_fenced(qp) ? CRAG_WAIT_FENCE : CRAG_WAIT_ACK;
}
