/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the list of open contexts, and cuts a forked child off from each of them: it holds none of
 * their sockets, and its view of their queues is private and empty. Any thread may call these.
 */
#pragma once

#include "client/verbs/context.h"

/* Lists the context if `attach` succeeds. No fork happens in between. */
int vb_fork_watch(struct vb_context *ctx, int (*attach)(struct vb_context *ctx));
void vb_fork_forget(struct vb_context *ctx);

/* Takes the context's lock, unless it has been closed: then `ctx` is not even read. */
bool vb_lock_if_open(struct vb_context *ctx);
