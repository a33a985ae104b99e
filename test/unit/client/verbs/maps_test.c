/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes mappings that the test makes in its own address space. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "client/verbs/maps.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

static size_t page;
static char *area; /* three private pages */
static int file;
static struct vb_vmas vmas;
static const struct vb_vma *vma; /* the first of them */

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
	struct vb_vmas found;
	int err = vb_maps_list("/proc/self/maps", (uintptr_t)start, length, &found);

	if (!err) {
		free(vmas.list);
		vmas = found;
		vma = vmas.list;
	}
	return err;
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
	cr_assert(vmas.count == 1 && vma->readable && vma->writable && !vma->shared);
}

Test(maps, each_change_of_rights_begins_another_mapping)
{
	cr_assert_eq(mprotect(area + page, page, PROT_READ), 0);
	cr_assert_eq(mprotect(area + 2 * page, page, PROT_NONE), 0);
	cr_assert_eq(describe(area, page), 0);
	cr_assert(vmas.count == 1 && vma->writable);
	cr_assert_eq(describe(area, page + 1), 0);
	cr_assert(vmas.count == 2 && vma[1].readable && !vma[1].writable);
	cr_assert_eq(describe(area, 3 * page), 0);
	cr_assert(vmas.count == 3 && !vma[2].readable);
}

Test(maps, a_hole_or_a_wrap_is_a_fault)
{
	cr_assert_eq(munmap(area + page, page), 0);
	cr_assert_eq(describe(area, 3 * page), -EFAULT);
	cr_assert_eq(describe(NULL, 1), -EFAULT);
	cr_assert_eq(describe(area, UINT64_MAX), -EFAULT);
}

Test(maps, consecutive_pieces_of_a_file_are_one_mapping)
{
	struct stat status;

	share(0, 2, READ_WRITE);
	share(1, 3, READ_WRITE);
	cr_assert_eq(madvise(area, page, MADV_DONTFORK), 0);
	cr_assert_eq(describe(area, 2 * page), 0);
	cr_assert(vmas.count == 1 && vma->shared && vma->end - vma->start == 2 * page);
	cr_assert_eq(vma->offset, 2 * page);
	cr_assert_eq(fstat(file, &status), 0);
	cr_assert(vma->inode == status.st_ino && vma->device == status.st_dev);
	cr_assert_str_eq(vma->name, "/memfd:a name (deleted)");
}

Test(maps, scattered_or_partly_private_pieces_are_not)
{
	share(0, 2, READ_WRITE);
	share(1, 5, READ_WRITE);
	cr_assert_eq(describe(area, 3 * page), 0);
	cr_assert(vmas.count == 3 && vma[1].offset == 5 * page && !vma[2].shared);
}

static void
expect_equal(const struct vb_vma *a, const struct vb_vma *b)
{
	cr_assert(a->readable == b->readable && a->writable == b->writable &&
		  a->shared == b->shared);
	cr_assert(a->start == b->start && a->offset == b->offset);
	cr_assert(a->device == b->device && a->inode == b->inode);
	cr_assert_str_eq(a->name, b->name);
}

/* A copy of the list answers no query, just as the list of a kernel before 6.11. */
Test(maps, the_text_and_the_kernels_answer_agree)
{
	int copy = memfd_create("copy", 0);
	char path[32], text[4096];
	struct vb_vmas parsed;

	share(0, 2, READ_WRITE);
	share(1, 3, PROT_READ);

	int list = open("/proc/self/maps", O_RDONLY);

	for (ssize_t size; (size = read(list, text, sizeof(text))) > 0;)
		cr_assert_eq(write(copy, text, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);
	for (size_t from = 0; from < 3 * page; from += page / 2) {
		for (size_t to = from + 1; to <= 3 * page; to += page / 2) {
			cr_assert_eq(describe(area + from, to - from), 0);
			cr_assert_eq(vb_maps_list(path, (uintptr_t)area + from, to - from, &parsed),
				     0);
			cr_assert_eq(parsed.count, vmas.count);
			for (size_t i = 0; i < vmas.count; i++)
				expect_equal(&vma[i], &parsed.list[i]);
			free(parsed.list);
		}
	}
}

Test(maps, a_missing_list_gives_its_errno)
{
	cr_assert_eq(vb_maps_list("/proc/self/absent", 1, 1, &vmas), -ENOENT);
}
