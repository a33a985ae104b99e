/* SPDX-License-Identifier: BSD-3-Clause */
/* Every kind of memory that programs register. For one thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The most that the stack and .bss can give, each to one user at a time. */
#define MEMORY_STATIC_SIZE (4u << 20)

enum memory_kind {
	MEMORY_HEAP,
	MEMORY_STACK,
	MEMORY_BSS,
	MEMORY_PRIVATE_FILE,
	MEMORY_MEMFD,
	MEMORY_MEMFD_CLOSED,
	MEMORY_SYSV,
	MEMORY_SHARED_ANONYMOUS,
	MEMORY_SHARED_FILE,
	MEMORY_HUGETLB,
	MEMORY_KINDS
};

extern const char *const memory_names[MEMORY_KINDS];

struct memory {
	enum memory_kind kind;
	uint8_t *bytes;
	size_t size;
	int fd; /* of the mapped file while that stays open, or -1 */
};

/* Names MEMORY_STATIC_SIZE bytes of a frame that outlives their use, or NULL. */
void memory_lend_stack(uint8_t *bytes);
/* Returns 0 or a negative errno. */
int memory_open(struct memory *memory, enum memory_kind kind, size_t size);
void memory_close(struct memory *memory);
