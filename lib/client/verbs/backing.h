/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses the way to a region's memory, and registers it: see abi/memory.h. Whichever it is, a
 * region that is not on-demand does not let a peer reach what the program maps at its addresses
 * later, but for the race that doc/security.md names. Any thread may call these, without the
 * context's lock.
 */
#pragma once

#include "abi/memory.h"
#include "client/verbs/relay.h"

struct vb_way {
	LIST_ENTRY(vb_way) link; /* of the context's */
	struct crag_mr_request request;
	struct vb_relayed relayed;
	struct vb_mapping alias; /* a second mapping of shared pages, which only the relay knows */
	void *object;		 /* a hold on the loaded library that the region lies in */
};

/* Makes the call `op`, with the request's way filled in. */
int vb_way_register(struct vb_context *ctx, enum crag_op op, const struct crag_mr_request *request,
		    struct vb_way **way, struct crag_key_reply *reply);
/* For a region that the daemon has ended. */
void vb_way_end(struct vb_context *ctx, struct vb_way *way);
/* For a context whose daemon has let go of it: ends the ways that are left, the banks and the
 * relay. */
void vb_ways_close(struct vb_context *ctx);
