/* SPDX-License-Identifier: BSD-3-Clause */
/* Mapped memory, and the accesses that reach it. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory/access.h"

#define SIZE (256 << 10)
#define LEAD 104
#define ADDS 20000

static int file;
static uint8_t *client;
static struct crag_space space;
static struct crag_region mapped, copied;
static struct crag_copier copier;
static struct crag_atomic_locks locks;
static struct crag_fault fault;
static const struct crag_blame blame = {&fault, 5, 1};

/* Both regions begin LEAD bytes into the client's memory. */
static void
set_up(void)
{
	file = memfd_create("client", 0);
	cr_assert_eq(ftruncate(file, SIZE), 0);
	client = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	cr_assert_neq(client, MAP_FAILED);
	space = (struct crag_space){getpid(), -1, true};
	copied = (struct crag_region){.addr = (uintptr_t)client + LEAD, .space = &space};
	mapped.addr = copied.addr;
	mapped.direct = crag_mapping_open(&mapped.mapping, file, LEAD, SIZE - LEAD, true);
	cr_assert(mapped.direct);
}

TestSuite(mapping, .init = set_up);

static void
store(struct crag_region *region, uint64_t offset, const char *text)
{
	crag_span_store(&copier, (struct crag_span){region, offset}, (const uint8_t *)text,
			strlen(text), true, &blame);
}

Test(mapping, a_direct_store_does_not_overtake_a_pending_copy)
{
	store(&copied, 0, "first of two");
	cr_expect_eq(client[LEAD], 0);
	store(&mapped, 0, "later");
	crag_copier_finish(&copier);
	cr_expect_str_eq((char *)client + LEAD, "later of two");
	cr_expect_eq(fault.cause, 0);
}

Test(mapping, refuses_what_is_not_all_there_or_may_not_be_written)
{
	struct crag_mapping mapping = {0};
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);

	int read_only = open(path, O_RDONLY);

	cr_expect_null(crag_mapping_open(&mapping, file, 1, SIZE, true));
	cr_expect_null(crag_mapping_open(&mapping, file, 8, UINT64_MAX - 4, true));
	cr_expect_null(crag_mapping_open(&mapping, file, 0, 0, true));
	cr_expect_null(crag_mapping_open(&mapping, open("/dev/zero", O_RDWR), 0, 1, true));
	cr_expect_null(crag_mapping_open(&mapping, read_only, 0, SIZE, true));
	cr_expect_not_null(crag_mapping_open(&mapping, read_only, 0, SIZE, false));
	crag_mapping_close(&mapping);
}

Test(mapping, finds_no_object_for_private_memory_or_with_more_rights)
{
	int self = open("/proc/self", O_PATH);
	uint64_t offset;

	cr_expect_eq(crag_mapping_find(self, open("/proc/self/maps", O_RDONLY), (uintptr_t)&offset,
				       8, false, &offset),
		     -EACCES);
	cr_assert_eq(mprotect(client, SIZE, PROT_READ), 0);
	cr_expect_eq(crag_mapping_find(self, open("/proc/self/maps", O_RDONLY), (uintptr_t)client,
				       8, true, &offset),
		     -EACCES);
}

static void
expect_broken(void)
{
	cr_expect(fault.cause == blame.cause && fault.psn == blame.psn);

	/* The first page is still the client's, but no longer the mapping's. */
	fault.cause = 0;
	store(&mapped, 0, "lost");
	cr_expect_eq(fault.cause, blame.cause);
	cr_expect_eq(client[LEAD], 0);
	crag_mapping_close(&mapped.mapping);
}

Test(mapping, a_store_survives_truncation)
{
	cr_assert_eq(ftruncate(file, SIZE / 2), 0);
	store(&mapped, SIZE / 2 - LEAD - 4, "over the edge");
	expect_broken();
}

Test(mapping, a_load_survives_truncation)
{
	uint8_t bytes[100];

	cr_assert_eq(ftruncate(file, SIZE / 2), 0);
	crag_span_load(&copier, (struct crag_span){&mapped, SIZE / 2}, bytes, sizeof(bytes),
		       &blame);
	expect_broken();
}

Test(mapping, an_atomic_survives_truncation)
{
	cr_assert_eq(ftruncate(file, SIZE / 2), 0);
	crag_span_atomic(&copier, &locks, (struct crag_span){&mapped, SIZE / 2},
			 &(struct crag_atomic){.op = CRAG_ATOMIC_ADD, .operand = 1}, &blame);
	expect_broken();
}

Test(mapping, any_other_bus_error_is_still_fatal, .signal = SIGBUS)
{
	cr_assert_eq(ftruncate(file, 0), 0);
	crag_mapping_enter(&mapped.mapping);
	*(volatile uint8_t *)client = 1;
}

static void *
add_often(void *region)
{
	struct crag_copier own = {0};
	struct crag_fault none = {0};

	for (int i = 0; i < ADDS; i++)
		crag_span_atomic(&own, &locks, (struct crag_span){region, 0},
				 &(struct crag_atomic){.op = CRAG_ATOMIC_ADD, .operand = 1},
				 &(struct crag_blame){&none, 0, 1});
	return NULL;
}

Test(mapping, atomics_exclude_each_other_across_the_ways)
{
	struct crag_region *regions[] = {&copied, &mapped, &copied};
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, add_often, regions[i]), 0);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	cr_expect_eq(*(uint64_t *)(client + LEAD), 3 * ADDS);
}

Test(mapping, a_failed_compare_writes_nothing)
{
	*(uint64_t *)(client + LEAD) = 42;
	cr_assert_eq(mprotect(client, SIZE, PROT_READ), 0);
	cr_expect_eq(crag_span_atomic(&copier, &locks, (struct crag_span){&copied, 0},
				      &(struct crag_atomic){.op = CRAG_ATOMIC_SWAP_IF,
							    .compare = 41,
							    .operand = 7},
				      &blame),
		     42);
	cr_expect_eq(fault.cause, 0);
}
