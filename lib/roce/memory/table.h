/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Maps the 24-bit numbers that packets and requests carry (of QPs, keys, SRQs and address handles)
 * to objects. The control thread alone changes a table; engines read it with no lock. What has been
 * removed or replaced may be freed once every engine has finished its current round.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of whatever a table holds. */
struct crag_entry {
	uint32_t number;
};

struct crag_table {
	struct crag_entry *_Atomic *slots;
	uint32_t mask;
	uint32_t count;
	uint32_t limit;
	uint32_t next;
	bool scattered;
};

/*
 * `limit` is a power of two. Numbers start at random and count up, so that a stale one does not
 * reach a successor; in a `scattered` table each is random, so that none gives away another.
 */
int crag_table_init(struct crag_table *table, uint32_t limit, bool scattered);
void crag_table_free(struct crag_table *table);

/* Gives the entry a number, or returns -ENOMEM at the limit. Publish it before adding another. */
int crag_table_reserve(struct crag_table *table, struct crag_entry *entry);
/* Lets engines find the entry, in place of any that had its number. */
void crag_table_publish(struct crag_table *table, struct crag_entry *entry);
/* For an entry that has its number from the daemon before this one. */
void crag_table_adopt(struct crag_table *table, struct crag_entry *entry);
void crag_table_remove(struct crag_table *table, const struct crag_entry *entry);

uint32_t crag_random(void);

static inline void *
crag_table_find(const struct crag_table *table, uint32_t number)
{
	struct crag_entry *entry =
		atomic_load_explicit(&table->slots[number & table->mask], memory_order_acquire);

	return entry && entry->number == number ? entry : NULL;
}
