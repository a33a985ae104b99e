/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies to and from pinned pages. An engine queues the copies of a burst, and runs each row of
 * them in one bank and one direction with one system call. Each engine has its own copier.
 */
#pragma once

#include <sys/queue.h>

#include "roce/memory/bank.h"
#include "roce/memory/fault.h"

struct crag_copy {
	uint64_t addr;
	uint32_t length;
	uint16_t slot;
	bool apart;  /* it begins only when the copies before it have ended */
	uint8_t gap; /* unused bytes that are staged before its own */
	struct crag_fault_target on_fault;
	/* Of a load. If there is a `deliver`, it puts the staged bytes in their place. */
	void *to;
	void (*deliver)(void *to, const uint8_t *staged, uint32_t length);
};

#define CRAG_COPIER_SIZE 256

STAILQ_HEAD(crag_accesses, crag_access);

struct crag_copier {
	unsigned int count;
	/*
	 * While this is set, stores and atomics of any way join `deferred`: see
	 * roce/memory/relay.h.
	 */
	bool deferring;
	bool stores;
	uint32_t staged;
	const struct crag_bank *bank;
	struct crag_bank_cache *cache; /* NULL where nothing is pinned for engines */
	struct crag_accesses deferred;
	struct crag_copy copies[CRAG_COPIER_SIZE];
};

/*
 * Makes room for a store of `length` bytes in up to three copies, which may run those queued
 * earlier. Returns where the caller must put the bytes before it adds the copies.
 */
uint8_t *crag_copier_stage(struct crag_copier *copier, const struct crag_bank *bank,
			   uint32_t length);
/* Copies take effect in the order of their queueing. */
void crag_copier_add_store(struct crag_copier *copier, const struct crag_copy *copy);
/* A store that begins when those before it have ended, and that no reader sees torn. */
void crag_copier_add_word(struct crag_copier *copier, const struct crag_copy *word);
void crag_copier_add_load(struct crag_copier *copier, const struct crag_bank *bank,
			  const struct crag_copy *copy);

void crag_copier_run(struct crag_copier *copier);

static inline void
crag_copier_finish(struct crag_copier *copier)
{
	if (copier->count)
		crag_copier_run(copier);
}
