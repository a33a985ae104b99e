/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/table.h"

#include <criterion/criterion.h>
#include <errno.h>

#define LIMIT 64

static struct crag_table table;
static struct crag_entry entries[LIMIT + 1];

static void
tear_down(void)
{
	crag_table_free(&table);
}

TestSuite(table, .fini = tear_down);

static uint32_t
add(struct crag_entry *entry)
{
	cr_assert_eq(crag_table_reserve(&table, entry), 0);
	cr_assert_null(crag_table_find(&table, entry->number));
	crag_table_publish(&table, entry);
	return entry->number;
}

Test(table, holds_its_limit_and_finds_only_exact_numbers)
{
	cr_assert_eq(crag_table_init(&table, LIMIT, true), 0);
	for (int i = 0; i < LIMIT; i++)
		add(&entries[i]);
	cr_expect_eq(crag_table_reserve(&table, &entries[LIMIT]), -ENOMEM);
	for (int i = 0; i < LIMIT; i++) {
		cr_expect_eq(crag_table_find(&table, entries[i].number), &entries[i]);
		cr_expect_null(crag_table_find(&table, entries[i].number + 2 * LIMIT));
		cr_expect_null(crag_table_find(&table, entries[i].number | 1u << 24));
	}
	crag_table_remove(&table, &entries[0]);
	cr_expect_null(crag_table_find(&table, entries[0].number));
	add(&entries[LIMIT]);
}

Test(table, a_stale_number_does_not_reach_a_successor)
{
	cr_assert_eq(crag_table_init(&table, LIMIT, false), 0);

	uint32_t stale = add(&entries[0]), kept = add(&entries[1]);

	for (int i = 0; i < 10 * LIMIT; i++) {
		crag_table_remove(&table, &entries[0]);
		add(&entries[0]);
		cr_assert_null(crag_table_find(&table, stale));
		cr_assert_eq(crag_table_find(&table, kept), &entries[1]);
	}
}

Test(table, skips_the_multicast_and_management_numbers)
{
	cr_assert_eq(crag_table_init(&table, LIMIT, false), 0);
	table.next = 0xfffffe;
	cr_expect_eq(add(&entries[0]), 0xfffffe);
	cr_expect_eq(add(&entries[1]), 16);
}

Test(table, scattered_numbers_do_not_count_up)
{
	int neighbours = 0;

	cr_assert_eq(crag_table_init(&table, LIMIT, true), 0);
	for (int i = 0; i < LIMIT; i++)
		neighbours += add(&entries[i + 1]) - entries[i].number < 256;
	cr_expect_lt(neighbours, 4);
}
