/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Loads, stores and atomics on a span, by whichever way its region takes. Engines call these.
 *
 * Stores take effect in the order of the calls, across all ways. A failure is reported to
 * `on_fault`: at once, when the copier runs, or when a deferred access ends. After a call that
 * leaves the copier `deferring`, the caller must make a job of its accesses: see
 * roce/memory/relay.h.
 */
#pragma once

#include <string.h>

#include "abi/rings.h"
#include "roce/memory/atomic.h"
#include "roce/memory/keys.h"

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
crag_span_leave(struct crag_span span, const struct crag_fault_target *on_fault)
{
	if (!crag_mapping_intact(&span.region->mapping))
		crag_fault_report(on_fault);
}

/* Finishes the pending copies, which a direct store must not overtake. False if one failed. */
static inline bool
crag_store_may_follow(struct crag_copier *copier, const struct crag_fault_target *on_fault)
{
	crag_copier_finish(copier);
	return !crag_fault_cancels(on_fault);
}

/* How many bytes at the end of a range make an aligned word of 1, 2, 4 or 8. */
static inline uint32_t
crag_last_word(uint64_t addr, uint32_t length)
{
	uint32_t size = 1u << __builtin_ctzll((addr + length) | sizeof(uint64_t));

	while (size > length)
		size /= 2;
	return size;
}

/* One store, after all earlier ones. */
static inline void
crag_store_word(uint8_t *to, const uint8_t *from, uint32_t size)
{
#define STORE(type)                                                                                \
	do {                                                                                       \
		type word;                                                                         \
		memcpy(&word, from, sizeof(word));                                                 \
		__atomic_store_n((type *)to, word, __ATOMIC_RELEASE);                              \
	} while (0)
	if (size == sizeof(uint64_t))
		STORE(uint64_t);
	else if (size == sizeof(uint32_t))
		STORE(uint32_t);
	else if (size == sizeof(uint16_t))
		STORE(uint16_t);
	else
		STORE(uint8_t);
#undef STORE
}

/* As crag_span_load and crag_span_store, where the daemon does not copy at once. */
void crag_span_queue_load(struct crag_copier *copier, struct crag_span span, void *to,
			  uint32_t length, const struct crag_fault_target *on_fault);
void crag_span_queue_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
			   uint32_t length, bool last, const struct crag_fault_target *on_fault);

/*
 * For a pinned region, so that the caller can sum the bytes as it moves them. The first returns
 * false, and does nothing, if the bytes would be staged in two pieces. The second queues the store
 * of what has been put at crag_copier_stage.
 */
bool crag_span_load_staged(struct crag_copier *copier, struct crag_span span,
			   void (*deliver)(void *to, const uint8_t *staged, uint32_t length),
			   void *to, uint32_t length, const struct crag_fault_target *on_fault);
void crag_span_store_staged(struct crag_copier *copier, struct crag_span span, uint32_t length,
			    bool last, const struct crag_fault_target *on_fault);

/* A call to memcpy costs as much as the copy of a small message. */
static inline void
crag_copy_bytes(uint8_t *to, const uint8_t *from, uint32_t length)
{
	const uint32_t half = CRAG_CACHE_LINE / 2;

	if (length - half > half) {
		memcpy(to, from, length);
		return;
	}
	memcpy(to, from, half);
	memcpy(to + length - half, from + length - half, half);
}

/* As the two after them, for a region that the daemon maps. */
static inline void
crag_span_load_direct(struct crag_span span, void *to, uint32_t length,
		      const struct crag_fault_target *on_fault)
{
	crag_copy_bytes(to, crag_span_enter(span), length);
	crag_span_leave(span, on_fault);
}

static inline void
crag_span_store_direct(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		       uint32_t length, bool last, const struct crag_fault_target *on_fault)
{
	if (!crag_store_may_follow(copier, on_fault))
		return;

	uint8_t *to = crag_span_enter(span);
	uint32_t body = last ? length - crag_last_word((uintptr_t)to, length) : length;

	crag_copy_bytes(to, from, body);
	if (last)
		crag_store_word(to + body, from + body, length - body);
	crag_span_leave(span, on_fault);
}

static inline void
crag_span_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
	       const struct crag_fault_target *on_fault)
{
	if (span.region->direct)
		crag_span_load_direct(span, to, length, on_fault);
	else
		crag_span_queue_load(copier, span, to, length, on_fault);
}

/* `length` is not 0. With `last`, the last word is stored whole and once, after all the others. */
static inline void
crag_span_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		uint32_t length, bool last, const struct crag_fault_target *on_fault)
{
	if (span.region->direct && !copier->deferring)
		crag_span_store_direct(copier, span, from, length, last, on_fault);
	else
		crag_span_queue_store(copier, span, from, length, last, on_fault);
}

/*
 * Does an atomic on 8 aligned bytes, and gives the value before. Returns false, having done
 * nothing, if the region is relayed or the word is claimed.
 */
bool crag_span_try_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks,
			  struct crag_span span, const struct crag_atomic *atomic,
			  const struct crag_fault_target *on_fault, uint64_t *before);
/* Returns the value before, unless it defers the atomic: the job then has that value. */
uint64_t crag_span_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks,
			  struct crag_span span, const struct crag_atomic *atomic,
			  const struct crag_fault_target *on_fault);
