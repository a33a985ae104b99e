/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pins a context's regions in the banks that the daemon lends it: see abi/memory.h. The caller
 * holds the context's lock.
 */
#pragma once

#include <liburing.h>

#include "abi/memory.h"
#include "client/verbs/context.h"

/* Sets the request's bank and slot. Returns false if the range cannot be pinned. */
bool vb_pin(struct vb_context *ctx, struct crag_mr_request *request);
/* After the daemon has accepted a pinned region, and after it has refused one. */
void vb_pin_accepted(struct vb_context *ctx);
void vb_pin_refused(struct vb_context *ctx, const struct crag_mr_request *request);
/* For a region that the daemon has ended. */
void vb_pin_ended(struct vb_context *ctx, const struct crag_mr_request *request);

/* Where pinned regions are relayed: the ring through which the relay reaches a bank. */
struct io_uring *vb_bank_ring(struct vb_context *ctx, uint32_t bank);

void vb_banks_close(struct vb_context *ctx);
