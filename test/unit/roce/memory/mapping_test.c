/* SPDX-License-Identifier: BSD-3-Clause */
/* Mapped memory, and the accesses that reach it. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "roce/memory/access.h"

#define SIZE (256 << 10)
#define LEAD 104

static int file;
static uint8_t *client;
static struct crag_atomic_claims claims;
static struct crag_space space = {.claims = &claims};
static struct crag_region mapped = {.space = &space};
static struct crag_copier copier;
static struct crag_atomic_locks locks;
static struct crag_fault fault;
static const struct crag_fault_target on_fault = {&fault, 5, 1};

/* The region begins LEAD bytes into the client's memory. */
static void
set_up(void)
{
	file = memfd_create("client", 0);
	cr_assert_eq(ftruncate(file, SIZE), 0);
	client = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
	cr_assert_neq(client, MAP_FAILED);
	crag_mappings_prepare();
	mapped.addr = (uintptr_t)client + LEAD;
	mapped.direct = crag_mapping_open(&mapped.mapping, file, LEAD, SIZE - LEAD, true);
	cr_assert(mapped.direct);
}

TestSuite(mapping, .init = set_up);

static void
store(struct crag_region *region, uint64_t offset, const char *text)
{
	crag_span_store(&copier, (struct crag_span){region, offset}, (const uint8_t *)text,
			strlen(text), true, &on_fault);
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
}

Test(mapping, pieces_follow_each_other_and_keep_their_alignment)
{
	const uint64_t page = getpagesize(), addr = 5 * page;
	struct crag_mapping mapping;
	uint8_t *start = crag_mapping_reserve(&mapping, addr, 3 * page);

	cr_assert_eq((uintptr_t)start % (2 << 20), addr);
	client[page] = 'b';
	client[7 * page] = 'a';
	cr_assert(crag_mapping_add_piece(&mapping, start, file, 7 * page, page, true));
	cr_assert(crag_mapping_add_piece(&mapping, start + page, file, page, page, true));
	cr_expect(start[0] == 'a' && start[page] == 'b');
	cr_expect_not(crag_mapping_add_piece(&mapping, start + 2 * page, file, SIZE, page, true));
	cr_expect_not(crag_mapping_add_piece(&mapping, start + 2 * page, file, 8, page, true));
	crag_mapping_close(&mapping);
}

static void
expect_broken(void)
{
	cr_expect(fault.cause == on_fault.cause && fault.psn == on_fault.psn);

	/* The first page is still the client's, but no longer the mapping's. */
	fault.cause = 0;
	store(&mapped, 0, "lost");
	cr_expect_eq(fault.cause, on_fault.cause);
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
		       &on_fault);
	expect_broken();
}

Test(mapping, an_atomic_survives_truncation)
{
	cr_assert_eq(ftruncate(file, SIZE / 2), 0);
	crag_span_atomic(&copier, &locks, (struct crag_span){&mapped, SIZE / 2},
			 &(struct crag_atomic){.op = CRAG_ATOMIC_ADD, .operand = 1}, &on_fault);
	expect_broken();
}

Test(mapping, a_hole_fails_the_access_and_stays_a_hole)
{
	struct stat before, after;
	int events = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);

	if (events < 0)
		cr_skip_test("userfaultfd is refused");
	cr_assert_eq(
		fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, SIZE / 2, SIZE / 2), 0);
	cr_assert_eq(fstat(file, &before), 0);
	store(&mapped, SIZE / 2, "into the hole");
	cr_assert_eq(fstat(file, &after), 0);
	cr_expect_eq(after.st_blocks, before.st_blocks);
	expect_broken();
}

Test(mapping, any_other_bus_error_is_still_fatal, .signal = SIGBUS)
{
	cr_assert_eq(ftruncate(file, 0), 0);
	crag_mapping_enter(&mapped.mapping);
	*(volatile uint8_t *)client = 1;
}
