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

#include "roce/image/image.h"

/* Half of what Linux allows a process, and a quarter of its addresses: rings need the rest. */
#define CRAG_MAX_MAPPINGS 32768
#define CRAG_MAX_MAPPED_BYTES (1ull << 45)

/* One file's part of a mapping. The file stays open, so that a successor can map it too. */
struct crag_piece {
	uint64_t at; /* from the mapping's base */
	uint64_t size;
	uint64_t offset; /* in the file */
	int fd;
	bool writable;
};

struct crag_mapping {
	uint8_t *base;
	size_t size;
	uint32_t count; /* of the kernel's mappings in it */
	/* A page has been cut out of the file, and every access fails. */
	_Atomic bool broken;
	uint32_t piece_count;
	struct crag_piece *pieces;
};

extern const struct crag_layout crag_mapping_layout;

/* Call it before the first mapping is made. */
void crag_mappings_prepare(void);

/*
 * Maps `length` bytes at `offset` of a file and returns their address. Returns NULL for a file that
 * is not in memory (tmpfs, hugetlbfs), is too short or was not opened for writing, and when the
 * daemon is short of mappings or descriptors: the region must then take another way.
 */
uint8_t *crag_mapping_open(struct crag_mapping *mapping, int fd, uint64_t offset, uint64_t length,
			   bool writable);

/*
 * For a range that several files make up. The first sets addresses aside for `length` bytes that
 * the client has at `addr`, and returns their start. The second maps whole pages of a file at `at`,
 * behind the pieces that are there. After a failure the mapping can only be closed.
 */
uint8_t *crag_mapping_reserve(struct crag_mapping *mapping, uint64_t addr, uint64_t length);
bool crag_mapping_add_piece(struct crag_mapping *mapping, uint8_t *at, int fd, uint64_t offset,
			    uint64_t length, bool writable);

/* Any thread may call this. It takes long if it frees the file's pages. */
void crag_mapping_close(struct crag_mapping *mapping);

/*
 * For one that has been carried as a part of its region. The successor maps the same files. If it
 * cannot, it names the process `owner`.
 */
void crag_mapping_carry(struct crag_image *image, struct crag_mapping *mapping, int owner);

extern _Thread_local struct crag_mapping *crag_mapping_current
	__attribute__((tls_model("initial-exec")));

/* Names the mapping that the SIGBUS handler is to mend if the next access faults. */
static inline void
crag_mapping_enter(struct crag_mapping *mapping)
{
	crag_mapping_current = mapping;
	atomic_signal_fence(memory_order_seq_cst);
}

/* Frees the pages that an access to a broken mapping has touched. */
void crag_mapping_discard(const struct crag_mapping *mapping);

/* Whether the access reached the client's pages. */
static inline bool
crag_mapping_intact(const struct crag_mapping *mapping)
{
	atomic_signal_fence(memory_order_seq_cst);
	crag_mapping_current = NULL;
	if (__builtin_expect(!atomic_load_explicit(&mapping->broken, memory_order_relaxed), 1))
		return true;
	crag_mapping_discard(mapping);
	return false;
}
