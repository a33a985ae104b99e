/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/sched/invariants.h"
#include "roce/core/request.h"
#include "roce/sched/wait.h"

#define REQUIRE(rule)                                                                              \
	do {                                                                                       \
		if (!(rule))                                                                       \
			return #rule;                                                              \
	} while (0)

const char *
crag_worker_check(const struct crag_worker *worker)
{
	REQUIRE(!worker->touched && !worker->recv_cqe_count && !worker->notice_count);
	REQUIRE(!worker->evicted_count);
	REQUIRE(!worker->copier.count && !worker->copier.deferring);
	for (unsigned int i = 0; i < CRAG_LANES; i++)
		REQUIRE(TAILQ_EMPTY(&worker->lanes[i].shares) == !(worker->runnable >> i & 1));
	for (const struct crag_watch *watch = worker->watches;
	     watch != worker->watches + CRAG_WATCHED_QPS; watch++)
		REQUIRE(watch->qp ? watch->qp->watch == watch : !watch->seq);
	return NULL;
}

static bool
in_order(uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
	return !crag_before(b, a) && !crag_before(c, b) && !crag_before(d, c);
}

/* Whether a cursor among the PSNs agrees with its cursor among the positions. */
static bool
lies_in(const struct crag_sq *sq, uint32_t psn, uint32_t position)
{
	if (position == sq->fetched)
		return psn == sq->next;
	return in_order(crag_sq_record(sq, position)->psn, psn, psn, crag_sq_end_psn(sq, position));
}

static const char *
check_send_queue(const struct crag_sq *sq)
{
	REQUIRE(in_order(sq->retired, sq->acked, sq->cursor, sq->fetched));
	REQUIRE(in_order(sq->unacked, sq->psn, sq->high, sq->next));
	REQUIRE(sq->fetched - sq->retired <= sq->sent_mask + 1);
	REQUIRE(lies_in(sq, sq->unacked, sq->acked));
	REQUIRE(lies_in(sq, sq->psn, sq->cursor));
	return NULL;
}

static const char *
check_requester(const struct crag_qp *qp)
{
	const struct crag_requester *req = &qp->req;
	uint32_t in_flight = qp->sq.high - qp->sq.unacked;

	REQUIRE(!req->scheme == !(qp->selective & CRAG_SR_REQUESTER));
	REQUIRE(!qp->sr.board == !(qp->selective & CRAG_SR_RECOVERING));
	REQUIRE(req->scheme || (req->window >= CRAG_WINDOW_MIN && req->window <= req->window_max));
	REQUIRE(req->window && req->reads <= in_flight);
	/* What selective repeat has sent may still be in flight after it has given up. */
	if (qp->sr.window.size) {
		REQUIRE(in_flight <= CRAG_SPAN_MAX);
	} else {
		REQUIRE(in_flight <= (crag_qp_reliable(qp) ? req->window_max : 0));
		REQUIRE(req->reads <= (qp->attr.max_rd_atomic ?: 1u));
	}
	/* Whatever is in flight may be lost. A stall sets the timer again when it ends. */
	REQUIRE(!in_flight || qp->timer.tick || qp->stall);
	return NULL;
}

/* Whether the worker will learn of the request that is posted next, or has been posted. */
static bool
notices_request(const struct crag_qp *qp)
{
	return qp->armed || (qp->watch && qp->watch->seq);
}

/* Every wait has something that ends it. */
static const char *
check_wait(const struct crag_qp *qp)
{
	switch (crag_qp_wait(qp)) {
	case CRAG_WAIT_RNR:
	case CRAG_WAIT_ENGINES:
	case CRAG_WAIT_RATE:
		REQUIRE(qp->timer.tick);
		break;
	case CRAG_WAIT_PROBE:
	case CRAG_WAIT_RD_ATOMIC:
	case CRAG_WAIT_WINDOW:
	case CRAG_WAIT_FENCE:
	case CRAG_WAIT_ACK:
		REQUIRE(qp->sq.unacked != qp->sq.high);
		break;
	case CRAG_WAIT_IDLE:
		REQUIRE(!crag_responses_pending(qp) || qp->timer.tick);
		REQUIRE(!qp->shared || qp->state != IBV_QPS_RTS || notices_request(qp) ||
			qp->timer.tick);
		break;
	default:
		break;
	}
	return NULL;
}

const char *
crag_qp_check(const struct crag_qp *qp)
{
	const struct crag_responder *resp = &qp->resp;

	REQUIRE(!qp->touched);
	/* Held packets expire. */
	REQUIRE(!qp->sr.requests || qp->timer.tick || qp->runnable || qp->stall);
	REQUIRE(!qp->sq_empty || qp->armed);
	REQUIRE(resp->response_count - resp->response_next <= resp->response_mask + 1);
	return check_send_queue(&qp->sq) ?: (crag_qp_is_sending(qp) ? check_requester(qp) : NULL) ?: check_wait(qp);
}
