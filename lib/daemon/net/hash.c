/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/net/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#define FIRST_SIZE 64
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ull

static struct table_entry **
bucket(const struct table *table, const struct path *path)
{
	uint32_t words[sizeof(*path) / sizeof(uint32_t)];
	uint64_t hash = table->seed;

	memcpy(words, path, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		hash = (hash ^ words[i]) * GOLDEN_RATIO;
		hash ^= hash >> 32;
	}
	return &table->buckets[hash & (table->size - 1)];
}

static void
chain(struct table *table, struct table_entry *entry)
{
	struct table_entry **head = bucket(table, &entry->path);

	entry->next_in_bucket = *head;
	*head = entry;
}

static int
grow(struct table *table)
{
	size_t size = table->size ? 2 * table->size : FIRST_SIZE;
	struct table_entry **buckets = calloc(size, sizeof(void *));
	struct table_entry *entry;

	if (!buckets)
		return -ENOMEM;
	free(table->buckets);
	table->buckets = buckets;
	table->size = size;
	/* Clients choose the destinations, and should not be able to choose a bucket. */
	if (getrandom(&table->seed, sizeof(table->seed), GRND_NONBLOCK) < 0)
		table->seed = (uintptr_t)buckets;
	LIST_FOREACH(entry, &table->all, all)
		chain(table, entry);
	return 0;
}

struct table_entry *
crag_hash_find(const struct table *table, const struct path *path)
{
	struct table_entry *entry = table->count ? *bucket(table, path) : NULL;

	while (entry && memcmp(&entry->path, path, sizeof(*path)) != 0)
		entry = entry->next_in_bucket;
	return entry;
}

int
crag_hash_add(struct table *table, struct table_entry *entry)
{
	if (table->count == table->size && grow(table))
		return -ENOMEM;
	chain(table, entry);
	LIST_INSERT_HEAD(&table->all, entry, all);
	table->count++;
	return 0;
}

void
crag_hash_remove(struct table *table, struct table_entry *entry)
{
	struct table_entry **link = bucket(table, &entry->path);

	while (*link != entry)
		link = &(*link)->next_in_bucket;
	*link = entry->next_in_bucket;
	LIST_REMOVE(entry, all);
	if (!--table->count) {
		free(table->buckets);
		*table = (struct table){0};
	}
}
