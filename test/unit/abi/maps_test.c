/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes mappings that the test makes in its own address space. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "abi/maps.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

static size_t page;
static char *area; /* three private pages */
static int file;
static struct crag_vma vma;

static void
set_up(void)
{
	page = sysconf(_SC_PAGESIZE);
	area = mmap(NULL, 3 * page, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(area, MAP_FAILED);
	file = memfd_create("a name", 0);
	cr_assert_eq(ftruncate(file, 8 * page), 0);
}

static int
describe(const void *start, uint64_t length)
{
	return crag_maps_describe(AT_FDCWD, "/proc/self/maps", (uintptr_t)start, length, &vma);
}

static void
share(size_t area_page, size_t file_page, int protection)
{
	char *at = area + area_page * page;

	cr_assert_eq(mmap(at, page, protection, MAP_SHARED | MAP_FIXED, file, file_page * page),
		     at);
}

TestSuite(maps, .init = set_up);

Test(maps, private_memory_is_not_shared)
{
	cr_assert_eq(describe(area + 5, 2 * page), 0);
	cr_assert(vma.readable && vma.writable && !vma.shared);
}

Test(maps, a_range_has_the_permissions_of_its_weakest_page)
{
	cr_assert_eq(mprotect(area + page, page, PROT_READ), 0);
	cr_assert_eq(describe(area, page), 0);
	cr_assert(vma.writable);
	cr_assert_eq(describe(area, page + 1), 0);
	cr_assert(vma.readable && !vma.writable);
	cr_assert_eq(mprotect(area + 2 * page, page, PROT_NONE), 0);
	cr_assert_eq(describe(area, 3 * page), 0);
	cr_assert_not(vma.readable);
}

Test(maps, a_hole_or_a_wrap_is_a_fault)
{
	cr_assert_eq(munmap(area + page, page), 0);
	cr_assert_eq(describe(area, 3 * page), -EFAULT);
	cr_assert_eq(describe(NULL, 1), -EFAULT);
	cr_assert_eq(describe(area, UINT64_MAX), -EFAULT);
}

Test(maps, consecutive_pieces_of_a_file_are_one_shared_object)
{
	struct stat status;

	share(0, 2, READ_WRITE);
	share(1, 3, PROT_READ);
	cr_assert_eq(describe(area, 2 * page), 0);
	cr_assert(vma.shared);
	cr_assert_eq(vma.offset, 2 * page);
	cr_assert_eq(fstat(file, &status), 0);
	cr_assert(vma.inode == status.st_ino && vma.device == status.st_dev);
	cr_assert_str_eq(vma.name, "/memfd:a name (deleted)");
}

Test(maps, scattered_or_partly_private_pieces_are_not)
{
	share(0, 2, READ_WRITE);
	share(1, 5, READ_WRITE);
	cr_assert_eq(describe(area, 2 * page), 0);
	cr_assert_not(vma.shared);
	cr_assert_eq(describe(area + page, 2 * page), 0);
	cr_assert_not(vma.shared);
}

Test(maps, a_missing_list_gives_its_errno)
{
	cr_assert_eq(crag_maps_describe(AT_FDCWD, "/proc/self/absent", 1, 1, &vma), -ENOENT);
}
