/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/copier.h"

#include <string.h>

#include "abi/memory.h"

#define MOST_COPIES_A_STORE 3
#define SMALLEST_PAGE 4096
#define WIDEST_GAP (sizeof(uint64_t) + CRAG_TEARING_DISTANCE)

/*
 * The kernel copies each range by itself, and x86 keeps such copies in order. Elsewhere a store
 * that must come last needs the barrier of a system call of its own.
 */
#ifdef __x86_64__
#define RANGES_KEEP_ORDER true
#else
#define RANGES_KEEP_ORDER false
#endif

static void
make_room(struct crag_copier *copier, const struct crag_bank *bank, bool stores, uint32_t length)
{
	if (copier->count && (copier->bank != bank || copier->stores != stores ||
			      copier->count > CRAG_COPIER_SIZE - MOST_COPIES_A_STORE ||
			      copier->staged + length > CRAG_STAGING_SIZE))
		crag_copier_run(copier);
	copier->bank = bank;
	copier->stores = stores;
}

uint8_t *
crag_copier_stage(struct crag_copier *copier, const struct crag_bank *bank, uint32_t length)
{
	make_room(copier, bank, true, length + WIDEST_GAP);
	return crag_bank_staging(copier->cache) + copier->staged;
}

void
crag_copier_add_store(struct crag_copier *copier, const struct crag_copy *copy)
{
	copier->copies[copier->count++] = *copy;
	copier->staged += copy->length;
}

/* The kernel would also store the word in two parts if it lay in two pages of the file. */
void
crag_copier_add_word(struct crag_copier *copier, const struct crag_copy *word)
{
	uint32_t left = SMALLEST_PAGE - copier->staged % SMALLEST_PAGE;
	uint32_t gap = left < word->length ? left : 0;
	uint32_t distance = (word->addr - copier->staged - gap) % SMALLEST_PAGE;
	struct crag_copy *copy = &copier->copies[copier->count++];

	*copy = *word;
	copy->apart = true;
	copy->gap = gap + (distance < CRAG_TEARING_DISTANCE ? distance : 0);
	if (copy->gap) {
		uint8_t *staged = crag_bank_staging(copier->cache) + copier->staged;

		memmove(staged + copy->gap, staged, copy->length);
	}
	copier->staged += copy->gap + copy->length;
}

void
crag_copier_add_load(struct crag_copier *copier, const struct crag_bank *bank,
		     const struct crag_copy *copy)
{
	make_room(copier, bank, false, copy->length);
	crag_copier_add_store(copier, copy);
}

/* The queued copies as the kernel is to be given them. */
struct plan {
	unsigned int count;
	unsigned int range_count;
	struct crag_transfer transfers[CRAG_COPIER_SIZE];
	struct iovec ranges[CRAG_COPIER_SIZE];
};

static void
plan_copy(struct plan *plan, const struct crag_copy *copy, uint32_t offset, bool takes_lists)
{
	struct crag_transfer *last = plan->count ? &plan->transfers[plan->count - 1] : NULL;
	struct iovec *range = &plan->ranges[plan->range_count];
	bool follows = last && last->slot == copy->slot && last->offset + last->length == offset;

	/* A store that comes last must not be repeated or torn as a part of a longer one. */
	if (follows && !copy->apart && !copy[-1].apart &&
	    (uintptr_t)range[-1].iov_base + range[-1].iov_len == copy->addr) {
		range[-1].iov_len += copy->length;
		last->length += copy->length;
		return;
	}
	*range = (struct iovec){(void *)(uintptr_t)copy->addr, copy->length};
	plan->range_count++;
	if (follows && takes_lists) {
		last->count++;
		last->length += copy->length;
	} else {
		plan->transfers[plan->count++] =
			(struct crag_transfer){range, 1, copy->slot, offset, copy->length, false};
	}
}

/* Runs the copies from `first` on, as far as one call can. Returns the first that is left. */
static unsigned int
run_some(struct crag_copier *copier, unsigned int first, uint32_t *offset)
{
	const uint8_t *staging = crag_bank_staging(copier->cache);
	bool takes_lists = crag_bank_takes_lists(copier->cache);
	uint32_t at = *offset;
	unsigned int end;
	struct plan plan;

	plan.count = plan.range_count = 0;
	for (end = first; end < copier->count; *offset += copier->copies[end++].length) {
		const struct crag_copy *copy = &copier->copies[end];

		if (!RANGES_KEEP_ORDER && copy->apart && end != first)
			break;
		*offset += copy->gap;
		if (!crag_fault_cancels(&copy->on_fault))
			plan_copy(&plan, copy, *offset, takes_lists);
	}
	if (plan.count)
		crag_bank_transfer(copier->cache, copier->bank, copier->stores, plan.transfers,
				   plan.count);
	for (unsigned int i = first, n = 0; i < end; at += copier->copies[i++].length) {
		const struct crag_copy *copy = &copier->copies[i];

		at += copy->gap;
		while (n < plan.count && at >= plan.transfers[n].offset + plan.transfers[n].length)
			n++;
		if (n == plan.count || crag_fault_cancels(&copy->on_fault))
			continue;
		if (plan.transfers[n].failed)
			crag_fault_report(&copy->on_fault);
		else if (copy->deliver)
			copy->deliver(copy->to, staging + at, copy->length);
		else if (copy->to)
			memcpy(copy->to, staging + at, copy->length);
	}
	return end;
}

void
crag_copier_run(struct crag_copier *copier)
{
	uint32_t offset = 0;

	for (unsigned int next = 0; next < copier->count;)
		next = run_some(copier, next, &offset);
	copier->count = copier->staged = 0;
}
