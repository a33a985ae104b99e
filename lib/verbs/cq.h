/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. Any thread may call these. */
#pragma once

#include "verbs/wq.h"

struct vb_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct vb_object object;
	struct vb_context *ctx;

	/*
	 * Guards the ring, the positions and `queues`. It is never elided and never held when a
	 * verb returns, because any thread may deregister a region, even within a batch.
	 */
	struct vb_lock lock;
	struct vb_ring ring;
	struct crag_cq_shared *shared;
	uint64_t consumed;
	uint64_t settled; /* no entry before this has a payload */
	char *payloads;
	uint32_t payload_mask;
	uint32_t payload_consumed;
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
	uint32_t receivers;    /* queues that can bring payloads */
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

/* The record stays valid until vb_cq_publish. The caller holds `lock`. */
static inline const struct crag_payload *
vb_cq_next_payload(struct vb_cq *cq)
{
	const struct crag_payload *payload =
		(const void *)(cq->payloads + (cq->payload_consumed & cq->payload_mask));

	cq->payload_consumed += crag_payload_size(payload->length);
	return payload;
}

/* Gives what has been read back to the engine. The caller holds `lock`. */
static inline void
vb_cq_publish(struct vb_cq *cq)
{
	atomic_store_explicit(&cq->shared->payload_consumed, cq->payload_consumed,
			      memory_order_release);
	atomic_store_explicit(&cq->shared->consumed, (uint32_t)cq->consumed, memory_order_release);
}

int vb_cq_create(struct vb_context *ctx, const struct ibv_cq_init_attr_ex *attr,
		 struct ibv_cq **cq);
int vb_cq_resize(struct ibv_cq *cq, int entries);
int vb_cq_destroy(struct ibv_cq *cq);

/*
 * The caller of the next six holds the context's lock. `cq` may be NULL. `handle` is that of the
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
/* Stores the bytes of every unpolled completion of the context. */
void vb_cq_settle_all(struct vb_context *ctx);

/* These follow the conventions of their verbs. */
int vb_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);
int vb_req_notify_cq(struct ibv_cq *cq, int solicited_only);
void vb_poll_install(struct ibv_cq_ex *cq);
