/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Deals with unpolled completions whose queue goes away. The engine may be appending all
 * the while, but it never touches an entry between writing it and seeing it consumed.
 */
#include "client/verbs/cq.h"
#include "client/verbs/srq.h"

/*
 * Destroying each of many QPs would take a pass over a backlog as long as they are many. So beyond
 * this length their entries, which polling skips, stay until they may make up this part of it.
 */
#define LONG_BACKLOG 1024
#define STALE_PART 16

/* Leaves `seen` behind the last entry. The caller holds the CQ's lock. */
static void
find_end(struct vb_cq *cq)
{
	if (cq->seen < cq->consumed)
		cq->seen = cq->consumed;
	while (vb_cq_entry(cq, cq->seen))
		cq->seen++;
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

static bool
is_stale(struct vb_cq *cq, const struct crag_cqe *cqe)
{
	return cq->stale && !(cqe->flags & CRAG_CQE_SRQ) &&
	       !vb_table_find(&cq->ctx->qps, cqe->queue);
}

/* `wq` may be NULL. Survivors move towards the newest entry, since the engine owns all that lies
 * beyond it. */
static void
compact(struct vb_cq *cq, const struct vb_wq *wq, uint32_t handle)
{
	const size_t body = offsetof(struct crag_cqe, queue);
	uint64_t kept = cq->seen;
	uint64_t wr_id;

	for (uint64_t position = cq->seen; position-- > cq->consumed;) {
		struct crag_cqe *cqe = vb_ring_slot(&cq->ring, position);

		if (wq && belongs_to(cqe, wq, handle)) {
			if (wq->srq)
				vb_srq_retire(wq->srq, cqe->tag, &wr_id);
		} else if (!is_stale(cq, cqe)) {
			memmove((char *)vb_ring_slot(&cq->ring, --kept) + body, (char *)cqe + body,
				cq->ring.stride - body);
		}
	}
	cq->consumed = kept;
	cq->stale = 0;
}

static bool
may_stay(const struct vb_cq *cq, uint32_t entries)
{
	uint64_t backlog = cq->seen - cq->consumed;

	return backlog > LONG_BACKLOG && cq->stale + entries < backlog / STALE_PART;
}

static void
purge(struct vb_cq *cq, struct vb_wq *wq, uint32_t handle, bool destroyed)
{
	if (!cq || cq->ctx->inherited)
		return;
	vb_lock(&cq->lock);
	find_end(cq);

	uint32_t outstanding = vb_wq_head(wq) - vb_wq_tail(wq);

	if (!wq->srq && outstanding && destroyed && may_stay(cq, outstanding)) {
		cq->stale += outstanding;
		cq->ctx->unswept = true;
	} else if (wq->srq || outstanding) {
		compact(cq, wq, handle);
	}
	vb_cq_publish(cq);
	wq->tail = vb_wq_head(wq);
	vb_unlock(&cq->lock);
}

void
vb_cq_purge(struct ibv_cq *cq, struct vb_wq *wq, uint32_t handle)
{
	purge(vb_cq(cq), wq, handle, false);
}

void
vb_cq_abandon(struct ibv_cq *cq, struct vb_wq *wq, uint32_t handle)
{
	purge(vb_cq(cq), wq, handle, true);
}

void
vb_cq_sweep_all(struct vb_context *ctx)
{
	struct vb_cq *cq;

	if (!ctx->unswept || ctx->inherited)
		return;
	ctx->unswept = false;
	LIST_FOREACH(cq, &ctx->cq_list, link) {
		if (!cq->stale)
			continue;
		vb_lock(&cq->lock);
		find_end(cq);
		compact(cq, NULL, 0);
		vb_cq_publish(cq);
		vb_unlock(&cq->lock);
	}
}
