/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses whether a region is mapped, pinned or relayed, and registers it: see abi/memory.h. Unless
 * the region is on-demand, a peer cannot reach what the program later maps at its addresses, except
 * in the race that doc/security.md describes. Any thread may call these, without the context's
 * lock.
 */
#pragma once

#include "abi/memory.h"
#include "client/verbs/relay.h"

struct vb_backing {
	LIST_ENTRY(vb_backing) link; /* of the context's */
	struct crag_mr_request request;
	struct vb_relayed relayed;
	struct vb_mapping alias; /* a second mapping of shared pages, which only the relay knows */
	void *object;		 /* a hold on the loaded library that the region lies in */
};

/* Makes the call `op`, with the request's backing filled in. */
int vb_backing_register(struct vb_context *ctx, enum crag_op op,
			const struct crag_mr_request *request, struct vb_backing **backing,
			struct crag_key_reply *reply);
/* For a region that the daemon has ended. */
void vb_backing_end(struct vb_context *ctx, struct vb_backing *backing);
/* For a context whose daemon has let go of it: ends the remaining backings, the banks and the
 * relay. */
void vb_backings_close(struct vb_context *ctx);
