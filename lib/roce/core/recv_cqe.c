/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/recv_cqe.h"

struct refusal {
	uint8_t syndrome;
	uint8_t status; /* of the receive in use; FLUSH if that is not at fault */
	uint8_t event;	/* raised when no completion reports it */
	uint8_t counter;
	const char *why;
};

#define INVALID(why)                                                                               \
	{                                                                                          \
		CRAG_NAK_INVALID, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR,                    \
			CRAG_COUNTER_resp_invalid_request, why                                     \
	}
#define ACCESS(status, why)                                                                        \
	{                                                                                          \
		CRAG_NAK_ACCESS, IBV_WC_##status, IBV_EVENT_QP_ACCESS_ERR,                         \
			CRAG_COUNTER_resp_remote_access_errors, why                                \
	}

static const char wrong_key[] =
	"the peer named a wrong rkey, or a range or an access that is not allowed";
static const char unmapped[] = "the memory under a region is gone";

static const struct refusal refusals[] = {
	[CRAG_REFUSE_SEQUENCE] = INVALID("the peer's packets were out of order within a message"),
	[CRAG_REFUSE_LENGTH] =
		INVALID("a packet had the wrong length: do both ends use the same path MTU?"),
	[CRAG_REFUSE_MISALIGNED] = INVALID("the peer's atomic was not aligned to 8 bytes"),
	[CRAG_REFUSE_TOO_MANY_READS] =
		INVALID("the peer sent more READs and atomics than max_dest_rd_atomic allows"),
	[CRAG_REFUSE_SRQ] = INVALID("the peer named an SRQ that is not in this QP's XRC domain"),
	[CRAG_REFUSE_EXTENSION] =
		INVALID("the peer sent a masked atomic: call cragdv_enable_qp at this end too"),
	[CRAG_REFUSE_INVALIDATE] =
		ACCESS(REM_INV_REQ_ERR, "the peer may not invalidate the key that it named"),
	[CRAG_REFUSE_ACCESS] = ACCESS(WR_FLUSH_ERR, wrong_key),
	[CRAG_REFUSE_UNMAPPED] = ACCESS(WR_FLUSH_ERR, unmapped),
	[CRAG_REFUSE_ACCESS_WITH_IMM] = ACCESS(LOC_ACCESS_ERR, wrong_key),
	[CRAG_REFUSE_UNMAPPED_WITH_IMM] = ACCESS(LOC_ACCESS_ERR, unmapped),
	[CRAG_REFUSE_TOO_LONG] = {CRAG_NAK_INVALID, IBV_WC_LOC_LEN_ERR, IBV_EVENT_QP_REQ_ERR,
				  CRAG_COUNTER_resp_local_length_error,
				  "a message was longer than its receive"},
	[CRAG_REFUSE_RECEIVE_KEY] = {CRAG_NAK_OPERATION, IBV_WC_LOC_PROT_ERR, IBV_EVENT_QP_FATAL,
				     CRAG_COUNTER_resp_local_protection_errors,
				     "a receive named a wrong lkey, a range outside its region, or "
				     "memory that is gone"},
};

/* In place, since the copy of a structure must wait for the narrower stores that filled it. */
static inline void
describe_held(struct crag_cqe *cqe, const struct crag_qp *qp, const struct crag_rq *rq)
{
	memset(cqe, 0, sizeof(*cqe));
	cqe->queue = rq->handle;
	cqe->qp_num = qp->entry.number;
	cqe->src_qp = qp->attr.dest_qpn;
	cqe->tag = qp->resp.receive.tag;
	cqe->opcode = IBV_WC_RECV;
	cqe->flags = CRAG_CQE_RECV | (rq->is_srq ? CRAG_CQE_SRQ : 0);
}

static struct crag_cq *
cq_of(const struct crag_qp *qp, const struct crag_rq *rq)
{
	return rq->cq ? rq->cq : qp->recv_cq;
}

struct crag_recv_cqe *
crag_recv_cqe_prepare(struct crag_qp *qp, const struct crag_rq *rq,
		      const struct crag_packet *packet, uint32_t length)
{
	struct crag_recv_cqe *recv_cqe = &qp->worker->recv_cqes[qp->worker->recv_cqe_count];
	struct crag_cqe *cqe = &recv_cqe->cqe;

	recv_cqe->qp = qp;
	recv_cqe->cq = cq_of(qp, rq);
	recv_cqe->psn = qp->resp.psn;
	recv_cqe->srqn = qp->resp.srqn;
	recv_cqe->solicited = packet->bth[1] & CRAG_BTH_SOLICITED;
	describe_held(cqe, qp, rq);
	cqe->byte_len = length;
	if (packet->op.flags & CRAG_IS_WRITE)
		cqe->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	if (packet->op.flags & CRAG_HAS_IMM) {
		cqe->wc_flags = IBV_WC_WITH_IMM;
		cqe->imm = htobe32(crag_packet_imm(packet));
	} else if (packet->op.flags & CRAG_HAS_IETH) {
		cqe->wc_flags = IBV_WC_WITH_INV;
		cqe->imm = crag_packet_imm(packet);
	}
	return recv_cqe;
}

void
crag_recv_cqe_commit(struct crag_qp *qp)
{
	qp->resp.receive.held = false;
	qp->worker->recv_cqe_count++;
}

/* The first receive that a fault covers reports it, if a status fits. The others are flushed. */
static enum ibv_wc_status
status_after_fault(struct crag_qp *qp)
{
	const struct refusal *refusal = &refusals[qp->resp.fault.cause];

	crag_qp_fail(qp, IBV_QPS_ERR, refusal->why);
	if (qp->resp.reported || refusal->status == IBV_WC_WR_FLUSH_ERR)
		return IBV_WC_WR_FLUSH_ERR;
	qp->resp.reported = true;
	return refusal->status;
}

static void
complete_with_error(struct crag_qp *qp, struct crag_cq *cq, struct crag_cqe *cqe,
		    enum ibv_wc_status status)
{
	if (status == IBV_WC_WR_FLUSH_ERR)
		CRAG_COUNT(qp->worker, resp_cqe_flush_error);
	else
		CRAG_COUNT(qp->worker, resp_cqe_error);
	cqe->status = status;
	crag_cq_push(qp->worker, cq, cqe, false);
}

void
crag_recv_cqe_publish(struct crag_recv_cqe *recv_cqe)
{
	struct crag_qp *qp = recv_cqe->qp;

	if (crag_unlikely(crag_fault_covers(&qp->resp.fault, recv_cqe->psn)))
		complete_with_error(qp, recv_cqe->cq, &recv_cqe->cqe, status_after_fault(qp));
	else if (crag_cq_push(qp->worker, recv_cqe->cq, &recv_cqe->cqe, recv_cqe->solicited))
		qp->overrun = true;
}

void
crag_recv_cqe_flush(struct crag_recv_cqe *recv_cqe)
{
	complete_with_error(recv_cqe->qp, recv_cqe->cq, &recv_cqe->cqe, IBV_WC_WR_FLUSH_ERR);
}

void
crag_recv_cqes_publish(struct crag_worker *worker)
{
	for (unsigned int i = 0; i < worker->recv_cqe_count; i++)
		crag_recv_cqe_publish(&worker->recv_cqes[i]);
	worker->recv_cqe_count = 0;
}

void
crag_receive_release(struct crag_qp *qp, enum ibv_wc_status status)
{
	const struct crag_rq *rq = crag_responder_queue(qp, qp->resp.srqn);

	if (qp->resp.receive.held && rq) {
		struct crag_cqe cqe;

		describe_held(&cqe, qp, rq);
		complete_with_error(qp, cq_of(qp, rq), &cqe, status);
	}
	qp->resp.receive.held = false;
}

void
crag_receives_flush(struct crag_qp *qp)
{
	struct crag_rq *rq = &qp->own_rq;

	crag_receive_release(qp, IBV_WC_WR_FLUSH_ERR);
	for (uint32_t n = 0;
	     qp->rq == rq && n <= rq->ring.mask && crag_rq_take(qp->worker, rq, &qp->resp.receive);
	     n++)
		crag_receive_release(qp, IBV_WC_WR_FLUSH_ERR);
}

uint8_t
crag_responder_report_fault(struct crag_qp *qp)
{
	struct crag_responder *resp = &qp->resp;
	const struct refusal *refusal = &refusals[resp->fault.cause];

	crag_counter_add(&qp->worker->counters, refusal->counter, 1);
	crag_qp_fail(qp, IBV_QPS_ERR, refusal->why);
	if (resp->receive.held)
		crag_receive_release(qp, status_after_fault(qp));
	if (!resp->reported)
		crag_qp_raise(qp, refusal->event);
	return refusal->syndrome;
}
