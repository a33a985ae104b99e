/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The direct way to client memory: the daemon maps the same shared pages. The control thread makes
 * and ends mappings; engines touch them between crag_mapping_enter and crag_mapping_intact.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Half of what Linux allows a process, and a quarter of its addresses: rings need the rest. */
#define CRAG_MAX_MAPPINGS 32768
#define CRAG_MAX_MAPPED_BYTES (1ull << 45)

struct crag_mapping {
	uint8_t *base;
	size_t size;
	/* The file was cut short under the mapping. Its pages are gone, and every access fails. */
	_Atomic bool broken;
};

/*
 * Maps `length` bytes at `offset` of a file and returns their address. Returns NULL for a file that
 * is not in memory (tmpfs, hugetlbfs), is too short or may not be written, and when the daemon is
 * short of mappings: the region then takes the copying way.
 */
uint8_t *crag_mapping_open(struct crag_mapping *mapping, int fd, uint64_t offset, uint64_t length,
			   bool writable);
void crag_mapping_close(struct crag_mapping *mapping);

/*
 * Opens the shared object that the process of the /proc directory `process` has mapped at `addr`,
 * with no more rights than its open list `maps` gives. Returns a descriptor, and in `offset` where
 * `addr` lies in the object.
 */
int crag_mapping_find(int process, int maps, uint64_t addr, uint64_t length, bool writable,
		      uint64_t *offset);

extern _Thread_local struct crag_mapping *crag_mapping_current;

/* Names the mapping that the SIGBUS handler is to mend if the next access faults. */
static inline void
crag_mapping_enter(struct crag_mapping *mapping)
{
	crag_mapping_current = mapping;
	atomic_signal_fence(memory_order_seq_cst);
}

/* Whether the access reached the client's pages. */
static inline bool
crag_mapping_intact(const struct crag_mapping *mapping)
{
	atomic_signal_fence(memory_order_seq_cst);
	crag_mapping_current = NULL;
	return !atomic_load_explicit(&mapping->broken, memory_order_relaxed);
}
