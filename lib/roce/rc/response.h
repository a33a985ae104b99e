/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the responder sends: READ responses and atomic results in PSN order, and behind them one ACK
 * or NAK for all that has come since the last. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/recv_cqe.h"

static inline struct crag_response *
crag_response_at(const struct crag_responder *resp, uint32_t index)
{
	return &resp->responses[index & resp->response_mask];
}

/* Finds the index of the remembered response that has `psn`. */
bool crag_response_find(const struct crag_responder *resp, uint32_t psn, uint32_t *index);

/* Executes the expected READ or atomic, and queues its response. */
void crag_response_queue(struct crag_qp *qp, const struct crag_packet *packet);
/* For a duplicate of one: queues the remembered response again. */
void crag_response_replay(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn);
/* Gives its result to the newest response, which is that of a deferred atomic. */
void crag_response_complete(struct crag_qp *qp, uint64_t before);

/* Sends until the burst holds `limit` frames. Returns whether there is more to send. */
bool crag_responses_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);
/* Adds a packet that has been sent to the burst once more, and moves no cursor. */
void crag_response_resend(struct crag_qp *qp, uint64_t hop, struct crag_response *response,
			  uint32_t psn);
/* Has all responses sent again in order, from `psn` of the one at `index` on. */
void crag_responses_rewind(struct crag_qp *qp, uint32_t index, uint32_t psn);
/* Adds an RNR NAK to the burst, which must have room. */
void crag_response_send_rnr(struct crag_qp *qp, uint32_t psn, uint8_t timer);

/*
 * Replaces the responses that the responder's fault covers with a NAK. That NAK and the earlier
 * responses are still sent, though the QP is in ERR.
 */
void crag_responses_abort(struct crag_qp *qp, uint8_t syndrome);

/* Checks a peer's key and range against the QP's rights and the key's. */
static inline bool
crag_responder_resolve(const struct crag_qp *qp, uint32_t srqn, uint32_t rkey, uint64_t addr,
		       uint32_t length, uint32_t access, struct crag_span *span)
{
	struct crag_accessor who = qp->accessor;

	if (qp->type == IBV_QPT_XRC_RECV) {
		const struct crag_rq *srq = crag_responder_queue(qp, srqn);

		if (!srq)
			return false;
		who.pd = srq->pd;
	}
	return (qp->attr.access & access) &&
	       crag_key_resolve(&qp->worker->shared->keys, &who, rkey, addr, length, access, span);
}
