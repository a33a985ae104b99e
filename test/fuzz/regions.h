/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client's memory: one file, with a region of each kind between guards. The guards hold a secret
 * that must neither change nor turn up anywhere else.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/memory.h"

#define REGION_SIZE (24 << 10)

enum region {
	REGION_MAPPED,
	REGION_RELAYED,
	REGION_LOCAL, /* relayed too, as is the next; and closed to peers */
	REGION_READ_ONLY,
	REGIONS
};

struct memory {
	int file;
	struct crag_file_id id;
	uint8_t *bytes;
	size_t size; /* what the file has been cut to */
};

/* Set once an input may have registered a guard. Turns off the checks until memory_reset. */
extern bool guards_exposed;

void memory_open(struct memory *memory);
uint8_t *memory_region(const struct memory *memory, enum region region);
bool memory_holds(const struct memory *memory, uint64_t addr, uint64_t length);
bool memory_writable(const struct memory *memory, uint64_t addr, uint64_t length);
/* Truncates the file under the regions. */
void memory_cut(struct memory *memory, unsigned int page);
void memory_check(const struct memory *memory);
void memory_reset(struct memory *memory);

void secret_fill(uint8_t *bytes, size_t length);
bool secret_intact(const uint8_t *bytes, size_t length);
/* Fails if the bytes hold a piece of the secret. */
void secret_forbid(const uint8_t *bytes, size_t length, const char *where);
