/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/table.h"

#include <errno.h>
#include <stdlib.h>

#define NUMBER_MASK 0xffffffu
/* QPs 0 and 1 are the management QPs, and the last number means multicast. */
#define FIRST_NUMBER 16

uint32_t
crag_random(void)
{
	return arc4random();
}

int
crag_table_init(struct crag_table *table, uint32_t limit, bool scattered)
{
	/* Half empty at worst, so a free slot is soon found. */
	*table = (struct crag_table){
		.slots = calloc((size_t)limit * 2, sizeof(*table->slots)),
		.mask = limit * 2 - 1,
		.limit = limit,
		.next = crag_random(),
		.scattered = scattered,
	};
	return table->slots ? 0 : -ENOMEM;
}

void
crag_table_free(struct crag_table *table)
{
	free((void *)table->slots);
	table->slots = NULL;
}

int
crag_table_reserve(struct crag_table *table, struct crag_entry *entry)
{
	uint32_t number;

	if (table->count == table->limit)
		return -ENOMEM;
	do
		number = (table->scattered ? crag_random() : table->next++) & NUMBER_MASK;
	while (number < FIRST_NUMBER || number == NUMBER_MASK ||
	       table->slots[number & table->mask]);
	entry->number = number;
	table->count++;
	return 0;
}

void
crag_table_publish(struct crag_table *table, struct crag_entry *entry)
{
	table->slots[entry->number & table->mask] = entry;
}

void
crag_table_adopt(struct crag_table *table, struct crag_entry *entry)
{
	table->count++;
	crag_table_publish(table, entry);
}

void
crag_table_remove(struct crag_table *table, const struct crag_entry *entry)
{
	table->slots[entry->number & table->mask] = NULL;
	table->count--;
}
