/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/retire.h"
#include "roce/core/recv_cqe.h"
#include "roce/core/request.h"

static const char *
explain(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_LOC_LEN_ERR:
		return "a send request was too long, or an atomic not of 8 bytes";
	case IBV_WC_LOC_PROT_ERR:
		return "a send request named a wrong lkey, a range outside its region, or memory "
		       "that is gone";
	case IBV_WC_MW_BIND_ERR:
		return "a memory window could not be bound or invalidated";
	case IBV_WC_BAD_RESP_ERR:
		return "a response did not fit its request: do both ends use the same path MTU?";
	case IBV_WC_REM_INV_REQ_ERR:
		return "the peer refused a request as invalid: a receive too small, another path "
		       "MTU, a misaligned atomic, or too many READs";
	case IBV_WC_REM_ACCESS_ERR:
		return "the peer refused an rkey, a range or the kind of access";
	case IBV_WC_REM_OP_ERR:
		return "the peer could not use its own receive buffer";
	case IBV_WC_RETRY_EXC_ERR:
		return "no ACK came before the retries ran out";
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return "the peer posted no receive before the RNR retries ran out";
	default:
		return "a send request had an opcode, a list or an address handle that the QP "
		       "cannot use";
	}
}

static void
complete(struct crag_qp *qp, uint32_t position, const struct crag_sent *sent,
	 enum ibv_wc_status status)
{
	struct crag_cqe cqe = {
		.queue = qp->handle,
		.qp_num = qp->entry.number,
		.byte_len = sent->length,
		.tag = position,
		.opcode = crag_request_types[sent->opcode].completion,
		.status = status,
	};

	if (crag_cq_push(qp->worker, qp->send_cq, &cqe, false))
		qp->overrun = true;
}

static void
flush_requests(struct crag_qp *qp)
{
	static const struct crag_sent unknown = {.opcode = IBV_WR_SEND};
	struct crag_requester *req = &qp->req;
	struct crag_sq *sq = &qp->sq;
	uint32_t position = sq->retired;

	for (uint32_t n = 0; n <= sq->ring.mask && crag_ring_has(&sq->ring, position); n++) {
		CRAG_COUNT(qp->worker, req_cqe_flush_error);
		complete(qp, position++, &unknown, IBV_WC_WR_FLUSH_ERR);
	}
	crag_sq_restart(sq, position, sq->next);
	req->failure = 0;
	req->fault.cause = 0;
	req->epoch = 0;
}

/* The QP is armed first, so a request that is posted too late for this flush rings the doorbell. */
void
crag_qp_flush(struct crag_qp *qp)
{
	if (qp->shared) {
		crag_qp_arm(qp);
		flush_requests(qp);
	}
	if (qp->state != IBV_QPS_ERR)
		return;
	crag_receives_flush(qp);
	if (qp->rq && qp->rq->is_srq && !qp->resp.last_wqe_raised) {
		qp->resp.last_wqe_raised = true;
		crag_qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
	}
}

static void
fail_faulted(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	crag_request_fail(qp, crag_sq_find(&qp->sq, qp->sq.retired, req->fault.psn),
			  req->fault.cause);
	req->fault.cause = 0;
}

void
crag_requests_retire(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	struct crag_sq *sq = &qp->sq;
	bool was_full = !crag_sq_free_records(sq);

	if (crag_unlikely(req->fault.cause))
		fail_faulted(qp);

	uint32_t end =
		req->failure && crag_before(req->failed_at, sq->acked) ? req->failed_at : sq->acked;

	if (was_full && sq->retired != end)
		crag_qp_schedule(qp);
	for (uint32_t position = sq->retired; position != end; position++) {
		const struct crag_sent *sent = crag_sq_record(sq, position);

		if (sent->flags & IBV_SEND_SIGNALED)
			complete(qp, position, sent, IBV_WC_SUCCESS);
	}
	crag_sq_retire(sq, end);
	if (crag_unlikely(req->failure) && sq->retired == req->failed_at) {
		enum ibv_wc_status status = req->failure;

		/* Whoever polls the error must find the QP in its new state. */
		crag_qp_fail(qp, crag_qp_reliable(qp) ? IBV_QPS_ERR : IBV_QPS_SQE, explain(status));
		CRAG_COUNT(qp->worker, req_cqe_error);
		complete(qp, end, crag_sq_record(sq, end), status);
		crag_sq_restart(sq, end + 1, sq->next);
		crag_qp_flush(qp);
	} else if (qp->attr.sq_draining && sq->retired == sq->fetched) {
		qp->attr.sq_draining = false;
		if (qp->attr.notify_drained)
			crag_qp_raise(qp, IBV_EVENT_SQ_DRAINED);
	}
}
