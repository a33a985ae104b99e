/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets an engine that shares its core run while a program polls in vain. Any thread. */
#pragma once

#include "client/verbs/cq.h"

void vb_yield_if_idle(struct vb_cq *cq, bool found);

static inline void
vb_after_poll(struct vb_cq *cq, bool found)
{
	if (atomic_load_explicit(&cq->ctx->page->shared_cores, memory_order_relaxed))
		vb_yield_if_idle(cq, found);
}
