/* SPDX-License-Identifier: BSD-3-Clause */
/* What an atomic does to a word, and what keeps it atomic across engines and ways. For engines. */
#pragma once

#include <stdint.h>

#include "roce/memory/lock.h"

/* A word has the same offset in its page in every process that maps it. */
#define CRAG_PAGE_WORDS 512
#define CRAG_ATOMIC_STRIPES 64

struct crag_atomic_locks {
	struct {
		_Alignas(64) struct crag_lock lock;
	} stripe[CRAG_ATOMIC_STRIPES];
};

/*
 * A relayed atomic takes too long to hold a lock that all users share. It claims the word's offset
 * among those of its own user instead. A claim is made and looked at under the stripe's lock.
 */
struct crag_claim {
	_Atomic bool held;
	uint32_t atomics; /* that have been done at this offset */
};

struct crag_atomic_claims {
	struct crag_claim word[CRAG_PAGE_WORDS];
};

static inline struct crag_lock *
crag_atomic_lock_of(struct crag_atomic_locks *locks, uint64_t addr)
{
	return &locks->stripe[addr / sizeof(uint64_t) % CRAG_ATOMIC_STRIPES].lock;
}

static inline struct crag_claim *
crag_atomic_claim_of(struct crag_atomic_claims *claims, uint64_t addr)
{
	return &claims->word[addr / sizeof(uint64_t) % CRAG_PAGE_WORDS];
}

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

/* Returns false if the word is to be left alone. */
static inline bool
crag_atomic_outcome(const struct crag_atomic *atomic, uint64_t before, uint64_t *after)
{
	uint64_t operand = atomic->operand, mask = atomic->mask;

	switch (atomic->op) {
	case CRAG_ATOMIC_ADD:
		*after = before + operand;
		return true;
	case CRAG_ATOMIC_MASKED_ADD:
		/*
		 * With its top bit clear no field can overflow; that bit is added without a carry.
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
