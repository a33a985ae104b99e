/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "roce/core/qp.h"
#include "roce/core/watch.h"

/* A full window holds no more requests than it has PSNs. */
static uint32_t
sent_records(const struct crag_qp *qp)
{
	return crag_min(qp->sq.ring.mask + 1, CRAG_SPAN_MAX + 64);
}

static uint32_t
receive_entries(const struct crag_qp *qp)
{
	return (qp->rq ? qp->rq->max_sge : CRAG_MAX_SGE) + 1;
}

size_t
crag_qp_records_size(const struct crag_qp *qp)
{
	return receive_entries(qp) * sizeof(struct crag_sge) +
	       sent_records(qp) * sizeof(struct crag_sent);
}

void
crag_qp_init(struct crag_qp *qp, void *records)
{
	qp->transport = qp->type == IBV_QPT_RC		 ? CRAG_RC
			: qp->type == IBV_QPT_UC	 ? CRAG_UC
			: qp->type == IBV_QPT_UD	 ? CRAG_UD
			: qp->type == IBV_QPT_RAW_PACKET ? CRAG_RAW
							 : CRAG_XRC;
	qp->mtu_shift = __builtin_ctz(CRAG_MAX_MTU);
	qp->resp.receive.sge = records;
	qp->sq.sent = (struct crag_sent *)(qp->resp.receive.sge + receive_entries(qp));
	qp->sq.sent_mask = sent_records(qp) - 1;
}

void
crag_qp_free(struct crag_qp *qp)
{
	free(qp->resp.responses);
}

struct crag_response *
crag_qp_alloc_responses(unsigned int max_dest_rd_atomic)
{
	return calloc(crag_response_slots(max_dest_rd_atomic), sizeof(struct crag_response));
}

void
crag_qp_query(const struct crag_qp *qp, struct crag_qp_attr *attr)
{
	*attr = qp->attr;
	attr->state = attr->cur_state = qp->state;
	attr->sq_psn = qp->sq.high & CRAG_24_BITS;
	attr->rq_psn = qp->resp.psn & CRAG_24_BITS;
}

void
crag_qp_set_state(struct crag_qp *qp, enum ibv_qp_state state)
{
	qp->state = state;
	if (qp->shared)
		qp->shared->state = state;
}

void
crag_qp_enter_error(struct crag_qp *qp, enum ibv_qp_state state)
{
	qp->attr.sq_draining = false;
	crag_qp_set_state(qp, state);
	crag_qp_unwatch(qp);
}

void
crag_qp_fail(struct crag_qp *qp, enum ibv_qp_state state, const char *why)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	crag_qp_enter_error(qp, state);
	qp->failure = why;
	crag_qp_raise(qp, CRAG_EVENT_QP_FAILED);
}
