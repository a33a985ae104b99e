/* SPDX-License-Identifier: BSD-3-Clause */
/* What registration checks, and what it tells the daemon. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

static char *
map_pages(size_t count, int protection)
{
	char *start = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	cr_assert_neq(start, MAP_FAILED);
	return start;
}

/* Returns 0 or errno. */
static int
try_register(void *start, size_t length, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr(f.pd, start, length, access);

	return mr ? ibv_dereg_mr(mr) : errno;
}

static bool
is_resident(void *page)
{
	unsigned char state;

	cr_assert_eq(mincore(page, 1, &state), 0);
	return state & 1;
}

static void
need_populate(void)
{
	if (madvise(map_pages(1, PROT_READ), PAGE, MADV_POPULATE_READ))
		cr_skip_test("the kernel lacks MADV_POPULATE_READ");
}

SUITE(mr);

Test(mr, a_region_gets_no_access_that_the_program_lacks)
{
	char *pages = map_pages(3, PROT_READ);

	cr_assert_eq(try_register(pages, PAGE, IBV_ACCESS_REMOTE_READ), 0);
	cr_assert_eq(try_register(pages, PAGE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	cr_assert_eq(mprotect(pages, PAGE, PROT_NONE), 0);
	cr_assert_eq(try_register(pages, PAGE, 0), EFAULT);
	cr_assert_eq(munmap(pages + 2 * PAGE, PAGE), 0);
	cr_assert_eq(try_register(pages + PAGE, PAGE + 1, 0), EFAULT);
}

Test(mr, pages_are_faulted_in_unless_on_demand)
{
	char *page = map_pages(1, PROT_READ | PROT_WRITE);

	need_populate();
	cr_assert_eq(try_register(page, 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND), 0);
	cr_assert_not(is_resident(page));
	cr_assert_eq(
		try_register(page + 9, 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING), 0);
	cr_assert(is_resident(page));
	cr_assert_eq(fake.mr.access, IBV_ACCESS_LOCAL_WRITE);
}

Test(mr, prefetching_checks_the_key_and_faults_pages_in)
{
	char *page = map_pages(1, PROT_READ | PROT_WRITE);
	struct ibv_mr *all =
		ibv_reg_mr(f.pd, NULL, SIZE_MAX, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND);
	struct ibv_sge sge = {(uintptr_t)page, 8, f.mr->lkey};
	const enum ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;

	cr_expect_eq(ibv_advise_mr(f.pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1), EFAULT);
	cr_expect_not(is_resident(page));
	sge.lkey = all->lkey;
	cr_expect_eq(ibv_advise_mr(f.pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1), 0);
	cr_assert_eq(ibv_dereg_mr(all), 0);
	need_populate();
	cr_assert(is_resident(page));
}

Test(mr, a_shared_mapping_comes_with_its_file_and_offset)
{
	int fd = memfd_create("region", 0);

	cr_assert_eq(ftruncate(fd, 4 * PAGE), 0);

	char *start = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, PAGE);

	cr_assert_eq(try_register(start + 5, PAGE, IBV_ACCESS_LOCAL_WRITE), 0);
	cr_assert(fake.mr.flags == CRAG_MR_MAPPED && fake.mr_had_file);
	cr_assert_eq(fake.mr.file_offset, PAGE + 5);
	cr_assert_neq(fcntl(fd, F_GETFD), -1);
	cr_assert_eq(try_register(f.buffer, 8, 0), 0);
	cr_assert(fake.mr.flags == CRAG_MR_RELAYED && !fake.mr_had_file);
}

Test(mr, reregistering_sends_every_field_and_a_refusal_changes_nothing)
{
	uint32_t key = f.mr->lkey;

	fake.refusal = -EBUSY;
	cr_assert_eq(ibv_rereg_mr(f.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, f.buffer + 8, 16, 0),
		     IBV_REREG_MR_ERR_INPUT);
	cr_assert(errno == EBUSY && f.mr->length == sizeof(f.buffer));
	cr_assert_eq(ibv_rereg_mr(f.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, f.buffer + 8, 16, 0),
		     0);
	cr_assert(f.mr->addr == f.buffer + 8 && f.mr->length == 16 && f.mr->lkey == key);
	cr_assert(fake.mr.handle == f.mr->handle && fake.mr.pd == f.pd->handle);
	cr_assert(fake.mr.iova == (uintptr_t)f.mr->addr &&
		  fake.mr.access == IBV_ACCESS_LOCAL_WRITE);
}
