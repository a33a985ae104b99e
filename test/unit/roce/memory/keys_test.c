/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/keys.h"

#include <criterion/criterion.h>

#define IOVA 0x10000
#define LENGTH 0x1000
#define READ IBV_ACCESS_REMOTE_READ
#define WRITE IBV_ACCESS_REMOTE_WRITE

static const char pds[2];
static const struct crag_accessor owner = {&pds[0], 100}, sibling = {&pds[0], 101},
				  stranger = {&pds[1], 100};
static struct crag_table keys;
static struct crag_region region;
static struct crag_window window;
static struct crag_span span;

static uint32_t
publish(struct crag_keyed *keyed)
{
	keyed->pd = owner.pd;
	cr_assert_eq(crag_table_reserve(&keys, &keyed->entry), 0);
	crag_table_publish(&keys, &keyed->entry);
	return keyed->entry.number << CRAG_KEY_SHIFT;
}

static void
set_up(void)
{
	cr_assert_eq(crag_table_init(&keys, 16, true), 0);
	region = (struct crag_region){.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | READ,
				      .iova = IOVA,
				      .length = LENGTH};
	region.key = publish(&region.keyed);
	window = (struct crag_window){.keyed.is_window = true, .type = IBV_MW_TYPE_2};
	window.key = publish(&window.keyed);
}

static void
tear_down(void)
{
	crag_table_free(&keys);
}

TestSuite(keys, .init = set_up, .fini = tear_down);

static bool
reaches(const struct crag_accessor *who, uint32_t key, uint64_t addr, uint64_t length,
	uint32_t access)
{
	return crag_key_resolve(&keys, who, key, addr, length, access, &span);
}

/* Of 0x100 bytes, 0x200 into the region. */
static struct crag_bind
next_bind(void)
{
	return (struct crag_bind){.key = window.key,
				  .new_key = window.key + 1,
				  .region_key = region.key,
				  .access = WRITE,
				  .type = window.type,
				  .addr = IOVA + 0x200,
				  .length = 0x100};
}

static bool
try_bind(struct crag_bind bind)
{
	return crag_window_bind(&keys, &owner, &bind);
}

Test(keys, a_region_needs_its_key_its_domain_and_its_rights)
{
	cr_expect(reaches(&sibling, region.key, IOVA + 5, 8, READ));
	cr_expect(span.region == &region && span.offset == 5);
	cr_expect(reaches(&owner, region.key, IOVA, 8, 0));
	cr_expect(!reaches(&owner, region.key, IOVA, 8, WRITE));
	cr_expect(!reaches(&stranger, region.key, IOVA, 8, READ));
	for (int bit = 0; bit < 32; bit++)
		cr_expect(!reaches(&owner, region.key ^ 1u << bit, IOVA, 8, READ));
}

Test(keys, a_range_must_lie_within_and_cannot_wrap)
{
	cr_expect(reaches(&owner, region.key, IOVA, LENGTH, READ));
	cr_expect(!reaches(&owner, region.key, IOVA - 1, 1, READ));
	cr_expect(!reaches(&owner, region.key, IOVA + 1, LENGTH, READ));
	cr_expect(!reaches(&owner, region.key, IOVA + LENGTH, 1, READ));
	cr_expect(!reaches(&owner, region.key, IOVA + 8, UINT64_MAX - 4, READ));
	cr_expect(!reaches(&owner, region.key, UINT64_MAX, IOVA + 2, READ));
}

Test(keys, a_window_opens_its_own_range_with_its_own_rights)
{
	uint32_t old = window.key;

	cr_expect(!reaches(&owner, old, 0, 0, WRITE));
	cr_assert(try_bind(next_bind()));
	cr_expect(reaches(&owner, old + 1, IOVA + 0x280, 0x80, WRITE));
	cr_expect(span.region == &region && span.offset == 0x280);
	cr_expect(!reaches(&owner, old + 1, IOVA + 0x280, 0x81, WRITE));
	cr_expect(!reaches(&owner, old + 1, IOVA + 0x1ff, 1, WRITE));
	cr_expect(!reaches(&owner, old + 1, IOVA + 0x200, 1, READ));
	cr_expect(!reaches(&owner, old, IOVA + 0x200, 1, WRITE));
	cr_expect(!reaches(&sibling, old + 1, IOVA + 0x200, 1, WRITE));
	cr_expect(!reaches(&owner, old + 1, IOVA + 0x200, 1, 0), "it is no local key");
}

Test(keys, a_zero_based_window_counts_from_its_start)
{
	struct crag_bind bind = next_bind();

	bind.access |= IBV_ACCESS_ZERO_BASED;
	cr_assert(try_bind(bind));
	cr_expect(reaches(&owner, window.key, 8, 8, WRITE));
	cr_expect_eq(span.offset, 0x208);
}

Test(keys, a_refused_bind_changes_nothing)
{
	struct crag_bind good = next_bind(), bad[] = {good, good, good, good, good};

	bad[0].length = LENGTH;
	bad[1].length = 0;
	bad[2].type = IBV_MW_TYPE_1;
	bad[3].region_key = window.key;
	bad[4].key = region.key;
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		cr_expect(!try_bind(bad[i]), "case %zu", i);
	cr_expect(!crag_window_bind(&keys, &stranger, &good));
	region.access = IBV_ACCESS_LOCAL_WRITE;
	cr_expect(!try_bind(good));
	region.access = IBV_ACCESS_MW_BIND;
	cr_expect(!try_bind(good));
	cr_expect(window.key == good.key && !window.region && !region.windows);
}

Test(keys, a_type_2_window_is_invalidated_before_it_is_bound_again)
{
	cr_assert(try_bind(next_bind()));
	cr_expect(!try_bind(next_bind()));
	cr_expect(!crag_window_invalidate(&keys, &owner, window.key - 1, false));
	cr_expect(!crag_window_invalidate(&keys, &owner, region.key, false));
	cr_expect(!crag_window_invalidate(&keys, &sibling, window.key, true));
	cr_expect(crag_window_invalidate(&keys, &owner, window.key, true));
	cr_expect(!reaches(&owner, window.key, IOVA + 0x200, 1, WRITE));
	cr_expect(try_bind(next_bind()));
}

Test(keys, a_type_1_window_serves_its_whole_domain_and_is_rebound_in_place)
{
	window.type = IBV_MW_TYPE_1;
	cr_assert(try_bind(next_bind()) && try_bind(next_bind()));
	cr_expect(reaches(&sibling, window.key, IOVA + 0x200, 1, WRITE));
	cr_expect(!crag_window_invalidate(&keys, &owner, window.key, false));

	struct crag_bind unbind = next_bind();

	unbind.length = 0;
	cr_expect(try_bind(unbind));
	cr_expect_eq(region.windows, 0);
}

Test(keys, a_region_closes_only_without_windows_and_then_takes_none)
{
	cr_assert(try_bind(next_bind()));
	cr_expect(!crag_region_close(&region));
	crag_window_unbind(&window);
	cr_expect(crag_region_close(&region));
	cr_expect(!try_bind(next_bind()));
}
