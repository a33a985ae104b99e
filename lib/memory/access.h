/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loads, stores and atomics on a span, by whichever way its region takes. Engines call these.
 *
 * Stores take effect in the order of the calls, across both ways. A failure raises the blamed
 * fault, at once or when the copier runs.
 */
#pragma once

#include <string.h>

#include "memory/keys.h"

/* The locks that make atomics atomic across engines and across the ways to one page. */
#define CRAG_ATOMIC_STRIPES 64

struct crag_atomic_locks {
	struct {
		_Alignas(64) struct crag_lock lock;
	} stripe[CRAG_ATOMIC_STRIPES];
};

enum crag_atomic_op {
	CRAG_ATOMIC_SWAP_IF,
	CRAG_ATOMIC_ADD,
	CRAG_ATOMIC_SET,
	CRAG_ATOMIC_MASKED_SWAP_IF,
	CRAG_ATOMIC_MASKED_ADD,
};

struct crag_atomic {
	enum crag_atomic_op op;
	uint64_t compare;
	uint64_t operand;
	/* Only the masked operations read these. */
	uint64_t compare_mask;
	uint64_t mask; /* the bits to swap; or, to add, the top bit of each field */
};

static inline uint64_t
crag_span_addr(struct crag_span span)
{
	return span.region->addr + span.offset;
}

/* Returns the bytes of a span that the daemon maps. End the access with crag_span_leave. */
static inline uint8_t *
crag_span_enter(struct crag_span span)
{
	crag_mapping_enter(&span.region->mapping);
	return span.region->direct + span.offset;
}

static inline void
crag_span_leave(struct crag_span span, const struct crag_blame *blame)
{
	if (!crag_mapping_intact(&span.region->mapping))
		crag_fault_raise(blame->fault, blame->psn, blame->cause);
}

/* Finishes the pending copies, which a direct store must not overtake. False if one failed. */
static inline bool
crag_store_may_follow(struct crag_copier *copier, const struct crag_blame *blame)
{
	crag_copier_finish(copier);
	return !crag_fault_covers(blame->fault, blame->psn);
}

/* As the next two, for a region that the daemon does not map. */
void crag_span_queue_load(struct crag_copier *copier, struct crag_span span, void *to,
			  uint32_t length, const struct crag_blame *blame);
void crag_span_queue_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
			   uint32_t length, bool last, const struct crag_blame *blame);

static inline void
crag_span_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
	       const struct crag_blame *blame)
{
	if (!span.region->direct) {
		crag_span_queue_load(copier, span, to, length, blame);
		return;
	}
	memcpy(to, crag_span_enter(span), length);
	crag_span_leave(span, blame);
}

/* `length` is not 0. With `last`, the final byte is stored once, after all the others. */
static inline void
crag_span_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		uint32_t length, bool last, const struct crag_blame *blame)
{
	if (!span.region->direct) {
		crag_span_queue_store(copier, span, from, length, last, blame);
		return;
	}
	if (!crag_store_may_follow(copier, blame))
		return;

	uint8_t *to = crag_span_enter(span);
	uint32_t body = length - last;

	memcpy(to, from, body);
	if (last)
		__atomic_store_n(to + body, from[body], __ATOMIC_RELEASE);
	crag_span_leave(span, blame);
}

/* Returns the value before. The span is 8 aligned bytes. It has ended when this returns. */
uint64_t crag_span_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks,
			  struct crag_span span, const struct crag_atomic *atomic,
			  const struct crag_blame *blame);
