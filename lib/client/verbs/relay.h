/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that copies for the engines where they cannot: see abi/memory.h. A process has one,
 * while any of its contexts has a relay. Its lock comes last, and whoever holds it must not
 * allocate or free memory: see client/verbs/watch.h.
 */
#pragma once

#include <liburing.h>

#include "client/verbs/context.h"
#include "client/verbs/watch.h"

/* A relayed region. Its address is its tag. */
struct vb_relayed {
	uint64_t addr;
	uint64_t reached_at;	/* where the relay finds the byte that the program has at `addr` */
	struct vb_watch *watch; /* or NULL */
	struct io_uring *bank;	/* if it is pinned */
	uint32_t slot;
};

/* Does nothing if the context has its relay. The caller holds the context's lock. */
int vb_relay_open(struct vb_context *ctx);
/* Does no more copies. Call it before the connection ends, which wipes the rings. */
void vb_relay_stop(struct vb_context *ctx);
void vb_relay_close(struct vb_context *ctx);

/*
 * Does the copies that the engines have asked for so far. Call it when the daemon has ended a
 * region or stopped a QP, so that no store comes after the verb has returned.
 */
void vb_relay_drain(struct vb_context *ctx);

/* For a context that has its relay. The first returns false if the kernel cannot watch the range.
 */
bool vb_relay_watch(struct vb_watch *watch);
void vb_relay_unwatch(struct vb_watch *watch);

/* In the child of a fork, which has no such thread: for each context, and then once. */
void vb_relay_disown(struct vb_context *ctx);
void vb_relays_reset(void);
