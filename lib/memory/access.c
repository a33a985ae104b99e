/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/access.h"

#include "memory/parts.h"

/* A client whose threads never leave a word alone must not hold the engine for ever. */
#define MOST_TRIES 65536

static void
queue(struct crag_copier *copier, struct crag_span span, const void *local, uint32_t length,
      enum crag_copy_kind kind, const struct crag_blame *blame)
{
	crag_copier_add(
		copier, span.region->space,
		&(struct crag_copy){(void *)local, crag_span_addr(span), length, kind, *blame});
}

void
crag_span_queue_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
		     const struct crag_blame *blame)
{
	if (span.region->parts)
		crag_parts_load(copier, span.region->parts, to, length, blame);
	else
		queue(copier, span, to, length, CRAG_COPY_LOAD, blame);
}

void
crag_span_queue_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		      uint32_t length, bool last, const struct crag_blame *blame)
{
	uint32_t body = length - last;

	if (span.region->parts) {
		crag_parts_store(copier, span.region->parts, from, length, last, blame);
		return;
	}
	if (body)
		queue(copier, span, from, body, CRAG_COPY_STORE, blame);
	span.offset += body;
	if (last)
		queue(copier, span, from + body, 1, CRAG_COPY_STORE_LAST, blame);
}

/* Returns false if the word is to be left alone. */
static bool
outcome(const struct crag_atomic *atomic, uint64_t before, uint64_t *after)
{
	uint64_t operand = atomic->operand, mask = atomic->mask;

	switch (atomic->op) {
	case CRAG_ATOMIC_ADD:
		*after = before + operand;
		return true;
	case CRAG_ATOMIC_MASKED_ADD:
		/* With its top bit clear no field can overflow; that bit is added without a carry.
		 */
		*after = ((before & ~mask) + (operand & ~mask)) ^ ((before ^ operand) & mask);
		return true;
	case CRAG_ATOMIC_MASKED_SWAP_IF:
		*after = (before & ~mask) | (operand & mask);
		return !((before ^ atomic->compare) & atomic->compare_mask);
	default:
		*after = operand;
		return atomic->op == CRAG_ATOMIC_SET || before == atomic->compare;
	}
}

/* The CPU's own atomics, so that the client's threads may use theirs on the same word. */
static uint64_t
direct_atomic(uint64_t *word, const struct crag_atomic *atomic, const struct crag_blame *blame)
{
	uint64_t before = atomic->compare, after;

	if (atomic->op == CRAG_ATOMIC_ADD)
		return __atomic_fetch_add(word, atomic->operand, __ATOMIC_SEQ_CST);
	if (atomic->op == CRAG_ATOMIC_SET)
		return __atomic_exchange_n(word, atomic->operand, __ATOMIC_SEQ_CST);
	if (atomic->op != CRAG_ATOMIC_SWAP_IF)
		before = __atomic_load_n(word, __ATOMIC_SEQ_CST);
	for (unsigned int tries = 0; tries < MOST_TRIES; tries++)
		if (!outcome(atomic, before, &after) ||
		    __atomic_compare_exchange_n(word, &before, after, false, __ATOMIC_SEQ_CST,
						__ATOMIC_SEQ_CST))
			return before;
	crag_fault_raise(blame->fault, blame->psn, blame->cause);
	return 0;
}

static uint64_t
copied_atomic(struct crag_copier *copier, struct crag_span span, const struct crag_atomic *atomic,
	      const struct crag_blame *blame)
{
	uint64_t before = 0, after;

	if (atomic->op != CRAG_ATOMIC_SET) {
		queue(copier, span, &before, sizeof(before), CRAG_COPY_LOAD, blame);
		crag_copier_run(copier);
	}
	if (outcome(atomic, before, &after)) {
		queue(copier, span, &after, sizeof(after), CRAG_COPY_STORE, blame);
		crag_copier_run(copier);
	}
	return before;
}

uint64_t
crag_span_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks, struct crag_span span,
		 const struct crag_atomic *atomic, const struct crag_blame *blame)
{
	/* A word has the same offset in its page in every process that maps it. */
	struct crag_lock *lock =
		&locks->stripe[crag_span_addr(span) / 8 % CRAG_ATOMIC_STRIPES].lock;
	uint64_t before;

	if (!crag_store_may_follow(copier, blame))
		return 0;
	crag_lock(lock);
	if (span.region->direct) {
		before = direct_atomic((uint64_t *)crag_span_enter(span), atomic, blame);
		crag_span_leave(span, blame);
	} else {
		before = copied_atomic(copier, span, atomic, blame);
	}
	crag_unlock(lock);
	return before;
}
