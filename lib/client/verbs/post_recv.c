/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting receives, to a QP or to an SRQ. */
#include "client/base/convention.h"
#include "client/verbs/qp.h"
#include "client/verbs/srq.h"

/* The caller holds the queue's lock and has made sure of room. */
static inline void
post(struct vb_wq *wq, uint16_t tag, const struct ibv_recv_wr *wr)
{
	uint32_t position = vb_wq_head(wq);
	struct crag_recv_wqe *wqe = vb_ring_slot(&wq->ring, position);

	wq->wr_ids[tag & wq->ring.mask] = wr->wr_id;
	wqe->tag = tag;
	wqe->num_sge = wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		memcpy(&wqe->sge[i], &wr->sg_list[i], sizeof(wqe->sge[i]));
	vb_wq_advance(wq, position + 1);
	atomic_store_explicit(&wqe->seq, position + 1, memory_order_release);
}

static inline int
check(const struct vb_wq *wq, const struct ibv_recv_wr *wr, bool full)
{
	if ((uint32_t)wr->num_sge > wq->max_sge)
		return -EINVAL;
	return full ? -ENOMEM : 0;
}

int
vb_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct vb_qp *qp = vb_qp(ibv);
	struct vb_wq *rq = &qp->rq;

	vb_lock(&rq->lock);

	int err = !ibv->recv_cq || ibv->srq || vb_qp_state(qp) == IBV_QPS_RESET ? -EINVAL : 0;

	while (!err && wr && !(err = check(rq, wr, vb_wq_full(rq, vb_wq_head(rq))))) {
		post(rq, vb_wq_head(rq), wr);
		wr = wr->next;
	}
	vb_unlock(&rq->lock);

	/* Either the engine's flush sees these requests, or this sees the error state. */
	atomic_thread_fence(memory_order_seq_cst);
	if (vb_qp_state(qp) == IBV_QPS_ERR)
		vb_qp_ring(qp);
	if (err)
		*bad = wr;
	return vb_as_errno(err);
}

/* A free tag implies a free slot: the engine takes requests in order, and no more are out than fit.
 */
int
vb_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct vb_srq *srq = vb_srq(ibv);
	int err = 0;

	vb_lock(&srq->wq.lock);
	while (wr && !(err = check(&srq->wq, wr, !srq->free_count))) {
		uint16_t tag = srq->free_tags[--srq->free_count];

		srq->posted[tag] = true;
		post(&srq->wq, tag, wr);
		wr = wr->next;
	}
	vb_unlock(&srq->wq.lock);
	if (err)
		*bad = wr;
	return vb_as_errno(err);
}
