/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. Any thread may call these. */
#pragma once

#include "client/verbs/wq.h"

struct vb_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct vb_object object;
	struct vb_context *ctx;

	/*
	 * Guards the ring, the positions and `queues`. It is never elided and never held when a
	 * verb returns, because any thread may destroy a QP, even within a batch.
	 */
	struct vb_lock lock;
	struct vb_ring ring;
	struct crag_cq_shared *shared;
	uint64_t consumed;
	uint64_t seen; /* the engine has written every entry before this */
	LIST_HEAD(, vb_wq) queues;
	struct vb_wq *flushing; /* where the last poll without a daemon stopped, or NULL */

	/* Held from ibv_start_poll to ibv_end_poll, for the entry that the program is reading. */
	struct vb_lock batch_lock;
	struct ibv_wc current;
	uint64_t device_ns;
	uint64_t wall_ns;

	bool timed;
	struct ibv_pd *parent;

	/* Under the context's lock. */
	uint32_t stale;	       /* the most entries that destroyed QPs may have left */
	bool told_daemon_gone; /* has had its last event */
	LIST_ENTRY(vb_cq) link;
};

static inline struct vb_cq *
vb_cq(struct ibv_cq *cq)
{
	return (struct vb_cq *)cq;
}

/* Returns the entry at `position` if the engine has written it. The caller holds `lock`. */
static inline struct crag_cqe *
vb_cq_entry(const struct vb_cq *cq, uint32_t position)
{
	struct crag_cqe *cqe = vb_ring_slot(&cq->ring, position);

	return atomic_load_explicit(&cqe->seq, memory_order_acquire) == position + 1 ? cqe : NULL;
}

/* Gives what has been read back to the engine. The caller holds `lock`. */
static inline void
vb_cq_publish(struct vb_cq *cq)
{
	atomic_store_explicit(&cq->shared->consumed, (uint32_t)cq->consumed, memory_order_release);
}

int vb_cq_create(struct vb_context *ctx, const struct ibv_cq_init_attr_ex *attr,
		 struct ibv_cq **cq);
int vb_cq_resize(struct ibv_cq *cq, int entries);
int vb_cq_destroy(struct ibv_cq *cq);

/*
 * The caller of the next five holds the context's lock. `cq` may be NULL. `handle` is that of the
 * QP or SRQ that owns `wq`, and the engine must have stopped completing its requests.
 */
void vb_cq_attach(struct ibv_cq *cq, struct vb_wq *wq);
/* Forgets the queue's outstanding requests and removes its unpolled completions. */
void vb_cq_purge(struct ibv_cq *cq, struct vb_wq *wq, uint32_t handle);
/* The same for a QP that has left its table, except that a long backlog may keep them a while. */
void vb_cq_abandon(struct ibv_cq *cq, struct vb_wq *wq, uint32_t handle);
/* Removes those from all CQs. It must come before their handles can be used again. */
void vb_cq_sweep_all(struct vb_context *ctx);
void vb_cq_detach(struct ibv_cq *cq, struct vb_wq *wq, uint32_t handle);

/* These follow the conventions of their verbs. */
int vb_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);
int vb_req_notify_cq(struct ibv_cq *cq, int solicited_only);
void vb_poll_install(struct ibv_cq_ex *cq);
