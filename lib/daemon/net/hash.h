/* SPDX-License-Identifier: BSD-3-Clause */
/* A growing hash table of paths, for hops and neighbours. For the control thread only. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

#include "roce/wire/address.h"

/* Hashed and compared as bytes, so it has no padding. */
struct path {
	struct crag_gid source, destination;
	uint32_t ifindex;
	uint32_t roce_v1;
};

struct table_entry {
	struct path path;
	struct table_entry *next_in_bucket;
	LIST_ENTRY(table_entry) all;
};

/* All zeros is an empty table. */
struct table {
	LIST_HEAD(, table_entry) all;
	struct table_entry **buckets;
	size_t size, count;
	uint64_t seed;
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct table_entry *crag_hash_find(const struct table *table, const struct path *path);
int crag_hash_add(struct table *table, struct table_entry *entry);
/* An emptied table holds no memory. */
void crag_hash_remove(struct table *table, struct table_entry *entry);
