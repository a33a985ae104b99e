/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/access.h"

#include <sys/param.h>

#include "roce/memory/relay.h"

/* A client whose threads never leave a word alone must not hold the engine for ever. */
#define MOST_TRIES 65536

/* As much of the range as lies in its first slot. */
static struct crag_copy
copy_of(struct crag_span span, uint32_t length, const struct crag_fault_target *on_fault)
{
	uint64_t addr = crag_span_addr(span);

	return (struct crag_copy){
		.addr = addr,
		.length = crag_slot_part(addr, length),
		.slot = span.region->slot + crag_slot_index(span.region->addr, addr),
		.on_fault = *on_fault,
	};
}

static inline void
queue_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
	   const struct crag_fault_target *on_fault)
{
	if (!span.region->bank) {
		crag_defer_load(copier, span, to, length, on_fault);
		return;
	}
	while (length) {
		struct crag_copy copy = copy_of(span, length, on_fault);

		copy.to = to;
		crag_copier_add_load(copier, span.region->bank, &copy);
		to = (uint8_t *)to + copy.length;
		span.offset += copy.length;
		length -= copy.length;
	}
}

void
crag_span_queue_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
		     const struct crag_fault_target *on_fault)
{
	const struct crag_part *part = span.region->parts;

	if (!part) {
		queue_load(copier, span, to, length, on_fault);
		return;
	}
	for (uint32_t done = 0, size; done < length; done += size, part++) {
		size = MIN(part->length, length - done);
		if (part->span.region->direct)
			crag_span_load_direct(part->span, (uint8_t *)to + done, size, on_fault);
		else
			queue_load(copier, part->span, (uint8_t *)to + done, size, on_fault);
	}
}

bool
crag_span_load_staged(struct crag_copier *copier, struct crag_span span,
		      void (*deliver)(void *to, const uint8_t *staged, uint32_t length), void *to,
		      uint32_t length, const struct crag_fault_target *on_fault)
{
	struct crag_copy copy = copy_of(span, length, on_fault);

	if (copy.length != length)
		return false;
	copy.to = to;
	copy.deliver = deliver;
	crag_copier_add_load(copier, span.region->bank, &copy);
	return true;
}

void
crag_span_store_staged(struct crag_copier *copier, struct crag_span span, uint32_t length,
		       bool last, const struct crag_fault_target *on_fault)
{
	uint32_t tail = last ? crag_last_word(crag_span_addr(span), length) : 0;

	while (length) {
		struct crag_copy copy = copy_of(span, length - tail ?: tail, on_fault);

		if (length == tail)
			crag_copier_add_word(copier, &copy);
		else
			crag_copier_add_store(copier, &copy);
		span.offset += copy.length;
		length -= copy.length;
	}
}

static inline void
queue_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from, uint32_t length,
	    bool last, const struct crag_fault_target *on_fault)
{
	if (!span.region->bank || copier->deferring) {
		crag_defer_store(copier, span, from, length, last, on_fault);
	} else {
		memcpy(crag_copier_stage(copier, span.region->bank, length), from, length);
		crag_span_store_staged(copier, span, length, last, on_fault);
	}
}

void
crag_span_queue_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		      uint32_t length, bool last, const struct crag_fault_target *on_fault)
{
	const struct crag_part *part = span.region->parts;

	if (!part) {
		queue_store(copier, span, from, length, last, on_fault);
		return;
	}
	for (uint32_t done = 0, size; done < length; done += size, part++) {
		size = MIN(part->length, length - done);

		bool ends = last && done + size == length;

		if (part->span.region->direct && !copier->deferring)
			crag_span_store_direct(copier, part->span, from + done, size, ends,
					       on_fault);
		else
			queue_store(copier, part->span, from + done, size, ends, on_fault);
	}
}

/* The CPU's own atomics, so that the client's threads may use theirs on the same word. */
static uint64_t
direct_atomic(uint64_t *word, const struct crag_atomic *atomic,
	      const struct crag_fault_target *on_fault)
{
	uint64_t before = atomic->compare, after;

	if (atomic->op == CRAG_ATOMIC_ADD)
		return __atomic_fetch_add(word, atomic->operand, __ATOMIC_SEQ_CST);
	if (atomic->op == CRAG_ATOMIC_SET)
		return __atomic_exchange_n(word, atomic->operand, __ATOMIC_SEQ_CST);
	if (atomic->op != CRAG_ATOMIC_SWAP_IF)
		before = __atomic_load_n(word, __ATOMIC_SEQ_CST);
	for (unsigned int tries = 0; tries < MOST_TRIES; tries++)
		if (!crag_atomic_outcome(atomic, before, &after) ||
		    __atomic_compare_exchange_n(word, &before, after, false, __ATOMIC_SEQ_CST,
						__ATOMIC_SEQ_CST))
			return before;
	crag_fault_report(on_fault);
	return 0;
}

static uint64_t
pinned_atomic(struct crag_copier *copier, struct crag_span span, const struct crag_atomic *atomic,
	      const struct crag_fault_target *on_fault)
{
	uint64_t before = 0, after;

	if (atomic->op != CRAG_ATOMIC_SET) {
		crag_span_queue_load(copier, span, &before, sizeof(before), on_fault);
		crag_copier_run(copier);
	}
	if (crag_atomic_outcome(atomic, before, &after)) {
		crag_span_queue_store(copier, span, (uint8_t *)&after, sizeof(after), true,
				      on_fault);
		crag_copier_run(copier);
	}
	return before;
}

bool
crag_span_try_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks,
		     struct crag_span span, const struct crag_atomic *atomic,
		     const struct crag_fault_target *on_fault, uint64_t *before)
{
	struct crag_lock *lock = crag_atomic_lock_of(locks, crag_span_addr(span));

	if (crag_region_is_relayed(span.region))
		return false;
	if (!crag_store_may_follow(copier, on_fault))
		return true;
	crag_lock(lock);

	struct crag_claim *claim =
		crag_atomic_claim_of(span.region->space->claims, crag_span_addr(span));
	bool claimed = claim->held;

	claim->atomics += !claimed;
	if (!claimed && span.region->direct) {
		*before = direct_atomic((uint64_t *)crag_span_enter(span), atomic, on_fault);
		crag_span_leave(span, on_fault);
	} else if (!claimed) {
		*before = pinned_atomic(copier, span, atomic, on_fault);
	}
	crag_unlock(lock);
	return !claimed;
}

uint64_t
crag_span_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks, struct crag_span span,
		 const struct crag_atomic *atomic, const struct crag_fault_target *on_fault)
{
	uint64_t before = 0;

	if (copier->deferring ||
	    !crag_span_try_atomic(copier, locks, span, atomic, on_fault, &before))
		crag_defer_atomic(copier, span, atomic, on_fault);
	return before;
}
