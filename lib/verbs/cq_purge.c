/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Deals with unpolled completions whose region or queue goes away. The engine may be appending all
 * the while, but it never touches an entry between writing it and seeing it consumed.
 */
#include <sys/uio.h>
#include <unistd.h>

#include "verbs/cq.h"
#include "verbs/srq.h"

/* Goes through the kernel, because a program may unmap a buffer before it deregisters it. */
static void
store_if_mapped(const struct crag_payload *payload)
{
	struct iovec from = {(void *)payload->bytes, payload->length};
	struct iovec to = {(void *)(uintptr_t)payload->addr, payload->length};

	if (process_vm_writev(gettid(), &from, 1, &to, 1, 0) < 0 && errno != EFAULT)
		memcpy(to.iov_base, from.iov_base, payload->length);
}

/* Leaves `settled` behind the last entry. The caller holds the CQ's lock. */
static void
settle(struct vb_cq *cq)
{
	struct crag_cqe *cqe;

	if (cq->settled < cq->consumed)
		cq->settled = cq->consumed;
	for (; (cqe = vb_cq_entry(cq, cq->settled)); cq->settled++) {
		if (cqe->flags & CRAG_CQE_PAYLOAD) {
			store_if_mapped(vb_cq_next_payload(cq));
			cqe->flags &= ~CRAG_CQE_PAYLOAD;
		}
	}
}

void
vb_cq_settle_all(struct vb_context *ctx)
{
	struct vb_cq *cq;

	LIST_FOREACH(cq, &ctx->cq_list, link) {
		if (!cq->receivers)
			continue;
		vb_lock(&cq->lock);
		settle(cq);
		vb_cq_publish(cq);
		vb_unlock(&cq->lock);
	}
}

static bool
belongs_to(const struct crag_cqe *cqe, const struct vb_wq *wq, uint32_t handle)
{
	if (!(cqe->flags & CRAG_CQE_SRQ))
		return !wq->srq && cqe->queue == handle &&
		       !!(cqe->flags & CRAG_CQE_RECV) == wq->receives;
	return wq->srq && cqe->queue == wq->srq->object.handle &&
	       (wq == &wq->srq->wq || cqe->qp_num == wq->qp_num);
}

/* Survivors move towards the newest entry, since the engine owns all that lies beyond it. */
static void
compact(struct vb_cq *cq, const struct vb_wq *wq, uint32_t handle)
{
	const size_t body = offsetof(struct crag_cqe, queue);
	uint64_t kept = cq->settled;
	uint64_t wr_id;

	for (uint64_t position = cq->settled; position-- > cq->consumed;) {
		struct crag_cqe *cqe = vb_ring_slot(&cq->ring, position);

		if (!belongs_to(cqe, wq, handle))
			memmove((char *)vb_ring_slot(&cq->ring, --kept) + body, (char *)cqe + body,
				cq->ring.stride - body);
		else if (wq->srq)
			vb_srq_retire(wq->srq, cqe->tag, &wr_id);
	}
	cq->consumed = kept;
}

void
vb_cq_purge(struct ibv_cq *ibv, struct vb_wq *wq, uint32_t handle)
{
	struct vb_cq *cq = vb_cq(ibv);

	if (!cq || cq->ctx->inherited)
		return;
	vb_lock(&cq->lock);
	settle(cq);
	compact(cq, wq, handle);
	vb_cq_publish(cq);
	wq->tail = vb_wq_head(wq);
	vb_unlock(&cq->lock);
}
