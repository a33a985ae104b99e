/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Completes receive requests, and reports a responder's failure. A completion waits in the worker
 * until the copies of its burst have run, since one of them may fail. Only the QP's engine may call
 * these.
 */
#pragma once

#include "roce/core/sgl.h"

/* Why a responder fails: the `cause` of its fault. */
enum crag_refusal {
	CRAG_REFUSE_NOTHING,
	CRAG_REFUSE_SEQUENCE,
	CRAG_REFUSE_LENGTH,
	CRAG_REFUSE_MISALIGNED,
	CRAG_REFUSE_TOO_MANY_READS,
	CRAG_REFUSE_SRQ,
	CRAG_REFUSE_EXTENSION,
	CRAG_REFUSE_INVALIDATE,
	CRAG_REFUSE_ACCESS,
	CRAG_REFUSE_UNMAPPED,
	/* The same two for a WRITE with immediate data, whose receive reports them. */
	CRAG_REFUSE_ACCESS_WITH_IMM,
	CRAG_REFUSE_UNMAPPED_WITH_IMM,
	CRAG_REFUSE_TOO_LONG,
	CRAG_REFUSE_RECEIVE_KEY,
};

static inline struct crag_fault_target
crag_responder_on_fault(struct crag_qp *qp, enum crag_refusal cause)
{
	return (struct crag_fault_target){&qp->resp.fault, qp->resp.psn, cause};
}

/* Refuses the packet at the expected PSN. */
static inline void
crag_responder_refuse(struct crag_qp *qp, enum crag_refusal cause)
{
	crag_fault_raise(&qp->resp.fault, qp->resp.psn, cause);
}

/* The receive queue that serves a message: for XRC the SRQ that it names, which may be gone. */
static inline struct crag_rq *
crag_responder_queue(const struct crag_qp *qp, uint32_t srqn)
{
	if (qp->type != IBV_QPT_XRC_RECV)
		return qp->rq;

	struct crag_rq *srq = crag_table_find(&qp->worker->shared->srqs, srqn);

	return srq && srq->xrcd == qp->xrcd ? srq : NULL;
}

/* Takes a receive, unless one is still held from a message that was dropped. */
static inline bool
crag_receive_hold(struct crag_qp *qp, struct crag_rq *rq)
{
	return qp->resp.receive.held || crag_rq_take(qp->worker, rq, &qp->resp.receive);
}

/* The list of the responder's held receive, from `offset` on. */
static inline struct crag_sgl
crag_receive_sgl(const struct crag_qp *qp, const struct crag_rq *rq, uint32_t offset)
{
	return (struct crag_sgl){
		.keys = &qp->worker->shared->keys,
		.who = {rq->pd, qp->accessor.qpn},
		.next = qp->resp.receive.sge,
		.left = qp->resp.receive.num_sge,
		.skip = offset,
		.access = IBV_ACCESS_LOCAL_WRITE,
	};
}

/*
 * Prepares the completion of the held receive. crag_recv_cqe_commit then queues it in the worker.
 */
struct crag_recv_cqe *crag_recv_cqe_prepare(struct crag_qp *qp, const struct crag_rq *rq,
					    const struct crag_packet *packet, uint32_t length);
void crag_recv_cqe_commit(struct crag_qp *qp);

/* Adds all that the worker has queued to their CQs. */
void crag_recv_cqes_publish(struct crag_worker *worker);
/* The same for one that was set aside: as it is, or as flushed. */
void crag_recv_cqe_publish(struct crag_recv_cqe *recv_cqe);
void crag_recv_cqe_flush(struct crag_recv_cqe *recv_cqe);

/*
 * Moves a QP whose responder has a fault to ERR, and tells the client by a completion or an event.
 * Returns the syndrome of the NAK that is due to the peer.
 */
uint8_t crag_responder_report_fault(struct crag_qp *qp);

/* Completes the held receive, if there is one, with an error. */
void crag_receive_release(struct crag_qp *qp, enum ibv_wc_status status);
void crag_receives_flush(struct crag_qp *qp);
