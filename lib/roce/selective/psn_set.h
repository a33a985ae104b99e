/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A set of PSNs that lie within 8192 of each other, as a ring of bits. A word is named by any of
 * its PSNs. Any thread may call these.
 */
#pragma once

#include "roce/core/psn.h"

#define CRAG_SET_PSNS 8192
#define CRAG_WORD_PSNS 64

struct crag_psn_set {
	uint64_t words[CRAG_SET_PSNS / CRAG_WORD_PSNS];
};

#define CRAG_SET_WORD(set, psn) ((set)->words[(psn) % CRAG_SET_PSNS / CRAG_WORD_PSNS])

/* The first PSN of a word. */
static inline uint32_t
crag_word_start(uint32_t psn)
{
	return psn - psn % CRAG_WORD_PSNS;
}

static inline uint64_t
crag_word_bit(uint32_t psn)
{
	return 1ull << psn % CRAG_WORD_PSNS;
}

/* The bits of the word at `start` whose PSNs are before `end`. */
static inline uint64_t
crag_word_before(uint32_t start, uint32_t end)
{
	if (crag_before(end, start))
		return 0;
	return end - start < CRAG_WORD_PSNS ? crag_word_bit(end) - 1 : UINT64_MAX;
}

static inline bool
crag_set_has(const struct crag_psn_set *set, uint32_t psn)
{
	return CRAG_SET_WORD(set, psn) & crag_word_bit(psn);
}

/* Adds or removes the PSNs from `psn` up to `end`. */
static inline void
crag_set_change(struct crag_psn_set *set, uint32_t psn, uint32_t end, bool add)
{
	if (end - psn == 1) {
		CRAG_SET_WORD(set, psn) = (CRAG_SET_WORD(set, psn) & ~crag_word_bit(psn)) |
					  (add ? crag_word_bit(psn) : 0);
		return;
	}
	for (uint32_t at = crag_word_start(psn); crag_before(at, end); at += CRAG_WORD_PSNS) {
		uint64_t bits = crag_word_before(at, end) & ~crag_word_before(at, psn);

		CRAG_SET_WORD(set, at) = (CRAG_SET_WORD(set, at) & ~bits) | (add ? bits : 0);
	}
}

/* The set's first PSN from `psn` on, or else `end`. */
static inline uint32_t
crag_set_next(const struct crag_psn_set *set, uint32_t psn, uint32_t end)
{
	if (crag_before(psn, end) && crag_set_has(set, psn))
		return psn;
	for (uint32_t at = crag_word_start(psn); crag_before(at, end); at += CRAG_WORD_PSNS) {
		uint64_t bits = CRAG_SET_WORD(set, at) & crag_word_before(at, end) &
				~crag_word_before(at, psn);

		if (bits)
			return at + __builtin_ctzll(bits);
	}
	return end;
}
