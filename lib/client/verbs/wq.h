/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The library's side of a send or receive queue. Posters hold `lock` and move `head`; the poller
 * holds the CQ's lock and moves `tail`.
 */
#pragma once

#include "client/verbs/context.h"
#include "client/verbs/lock.h"

struct vb_wq {
	struct vb_lock lock;
	_Atomic uint32_t head;
	struct vb_ring ring;
	uint32_t depth; /* the most requests that may be outstanding */
	uint32_t max_sge;
	uint64_t *wr_ids; /* by slot; for an SRQ, by tag */
	_Atomic uint32_t tail;

	uint32_t qp_num;
	bool receives;
	struct vb_srq *srq;	/* whose requests complete in place of this queue's own */
	LIST_ENTRY(vb_wq) link; /* of the queues that complete to one CQ */
};

/* The caller holds the context's lock. A place without slots gives a queue that is always full. */
int vb_wq_init(struct vb_wq *wq, struct vb_context *ctx, const struct crag_ring_place *place,
	       uint32_t depth, uint32_t max_sge);

static inline uint32_t
vb_wq_head(const struct vb_wq *wq)
{
	return atomic_load_explicit(&wq->head, memory_order_relaxed);
}

/* Pairs with the release in vb_wq_retire: the slots before it are free to overwrite. */
static inline uint32_t
vb_wq_tail(const struct vb_wq *wq)
{
	return atomic_load_explicit(&wq->tail, memory_order_acquire);
}

static inline bool
vb_wq_full(const struct vb_wq *wq, uint32_t position)
{
	return position - vb_wq_tail(wq) >= wq->depth;
}

/* The release lets a poller that flushes the queue read the wr_ids. */
static inline void
vb_wq_advance(struct vb_wq *wq, uint32_t head)
{
	atomic_store_explicit(&wq->head, head, memory_order_release);
}

/* Frees the request whose position ends in `tag`, and all before it. Returns its wr_id. */
static inline uint64_t
vb_wq_retire(struct vb_wq *wq, uint16_t tag)
{
	uint32_t tail = atomic_load_explicit(&wq->tail, memory_order_relaxed);
	uint32_t position = tail + (uint16_t)(tag - tail);
	uint64_t wr_id = wq->wr_ids[position & wq->ring.mask];

	atomic_store_explicit(&wq->tail, position + 1, memory_order_release);
	return wr_id;
}
