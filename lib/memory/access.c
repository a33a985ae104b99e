/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/access.h"

static void
queue(struct crag_copier *copier, struct crag_span span, const void *local, uint32_t length,
      enum crag_copy_kind kind, const struct crag_blame *blame)
{
	crag_copier_add(
		copier, span.region->space,
		&(struct crag_copy){(void *)local, crag_span_addr(span), length, kind, *blame});
}

void
crag_span_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
	       const struct crag_blame *blame)
{
	const uint8_t *from = crag_span_enter(span);

	if (!from) {
		queue(copier, span, to, length, CRAG_COPY_LOAD, blame);
		return;
	}
	memcpy(to, from, length);
	crag_span_leave(span, blame);
}

void
crag_span_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		uint32_t length, bool last, const struct crag_blame *blame)
{
	uint32_t body = length - last;

	if (!span.region->direct) {
		if (body)
			queue(copier, span, from, body, CRAG_COPY_STORE, blame);
		span.offset += body;
		if (last)
			queue(copier, span, from + body, 1, CRAG_COPY_STORE_LAST, blame);
		return;
	}
	if (!crag_store_may_follow(copier, blame))
		return;

	uint8_t *to = crag_span_enter(span);

	memcpy(to, from, body);
	if (last)
		__atomic_store_n(to + body, from[body], __ATOMIC_RELEASE);
	crag_span_leave(span, blame);
}

/* The CPU's own atomics, so that the client's threads may use theirs on the same word. */
static uint64_t
direct_atomic(uint64_t *word, enum crag_atomic_op op, uint64_t compare, uint64_t operand)
{
	if (op == CRAG_ATOMIC_ADD)
		return __atomic_fetch_add(word, operand, __ATOMIC_SEQ_CST);
	if (op == CRAG_ATOMIC_SET)
		return __atomic_exchange_n(word, operand, __ATOMIC_SEQ_CST);
	__atomic_compare_exchange_n(word, &compare, operand, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
	return compare;
}

static uint64_t
copied_atomic(struct crag_copier *copier, struct crag_span span, enum crag_atomic_op op,
	      uint64_t compare, uint64_t operand, const struct crag_blame *blame)
{
	uint64_t before = 0;

	if (op != CRAG_ATOMIC_SET) {
		queue(copier, span, &before, sizeof(before), CRAG_COPY_LOAD, blame);
		crag_copier_run(copier);
	}
	if (op != CRAG_ATOMIC_SWAP_IF || before == compare) {
		uint64_t after = op == CRAG_ATOMIC_ADD ? before + operand : operand;

		queue(copier, span, &after, sizeof(after), CRAG_COPY_STORE, blame);
		crag_copier_run(copier);
	}
	return before;
}

uint64_t
crag_span_atomic(struct crag_copier *copier, struct crag_atomic_locks *locks, struct crag_span span,
		 enum crag_atomic_op op, uint64_t compare, uint64_t operand,
		 const struct crag_blame *blame)
{
	/* A word has the same offset in its page in every process that maps it. */
	struct crag_lock *lock =
		&locks->stripe[crag_span_addr(span) / 8 % CRAG_ATOMIC_STRIPES].lock;
	uint64_t before;

	if (!crag_store_may_follow(copier, blame))
		return 0;
	crag_lock(lock);

	uint8_t *word = crag_span_enter(span);

	if (word) {
		before = direct_atomic((uint64_t *)word, op, compare, operand);
		crag_span_leave(span, blame);
	} else {
		before = copied_atomic(copier, span, op, compare, operand, blame);
	}
	crag_unlock(lock);
	return before;
}
