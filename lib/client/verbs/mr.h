/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions and windows. Any thread may call these. */
#pragma once

#include "client/verbs/context.h"

struct vb_mr {
	struct ibv_mr ibv;
	uint64_t iova;
	uint32_t access;
	struct vb_backing *backing;
	LIST_ENTRY(vb_mr) link; /* of on-demand regions */
};

int vb_mr_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access,
		   struct ibv_mr **mr);
/* A refusal leaves the region as it was. */
int vb_mr_reregister(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		     unsigned int access);
int vb_mr_deregister(struct ibv_mr *mr);
int vb_mr_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		 const struct ibv_sge *list, uint32_t count);

/* `max_pieces` is 0, except for a key for fast registration. */
int vb_mw_alloc(struct ibv_pd *pd, enum ibv_mw_type type, uint32_t max_pieces, struct ibv_mw **mw);
int vb_mw_free(struct ibv_mw *mw);
