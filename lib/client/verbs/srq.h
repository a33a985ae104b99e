/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. Any thread may call these. */
#pragma once

#include "client/verbs/wq.h"

/* Requests complete in any order, so each has a tag from a pool. All is under `wq.lock`. */
struct vb_srq {
	struct ibv_srq ibv;
	struct vb_object object;
	struct vb_wq wq;
	uint16_t *free_tags;
	uint32_t free_count;
	bool *posted; /* by tag */

	uint32_t number;
	struct ibv_cq *cq; /* of an XRC SRQ */
	uint32_t users;	   /* QPs; under the context's lock */
};

static inline struct vb_srq *
vb_srq(struct ibv_srq *srq)
{
	return (struct vb_srq *)srq;
}

/* Frees a tag and gives its wr_id. Returns false if no request has the tag. */
bool vb_srq_retire(struct vb_srq *srq, uint16_t tag, uint64_t *wr_id);
/* The same for any one request. */
bool vb_srq_retire_any(struct vb_srq *srq, uint64_t *wr_id);

int vb_srq_create(struct vb_context *ctx, struct ibv_srq_init_attr_ex *attr, struct ibv_srq **srq);
int vb_srq_modify(struct ibv_srq *srq, const struct ibv_srq_attr *attr, int mask);
int vb_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int vb_srq_destroy(struct ibv_srq *srq);
