/* SPDX-License-Identifier: BSD-3-Clause */
/* cragdv_alloc and cragdv_free: memory that the daemon can map. */
#include <fcntl.h>
#include <linux/memfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include <infiniband/cragdv.h>

#include "client/base/convention.h"
#include "client/base/log.h"

#define HUGE_PAGE (2u << 20)

/* The file stays open, since a process without privileges could not find it again to register it.
 */
struct block {
	LIST_ENTRY(block) link;
	void *start;
	size_t size;
	int fd;
};

static LIST_HEAD(, block) blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

static void
lock_blocks(void)
{
	pthread_mutex_lock(&blocks_lock);
}

static void
unlock_blocks(void)
{
	pthread_mutex_unlock(&blocks_lock);
}

static __attribute__((constructor)) void
survive_fork(void)
{
	pthread_atfork(lock_blocks, unlock_blocks, unlock_blocks);
}

/* Hugepages are taken now: one that a cgroup refused at the first touch would raise SIGBUS. */
static int
map_block(struct block *block, size_t length, bool huge)
{
	size_t page = huge ? HUGE_PAGE : (size_t)sysconf(_SC_PAGESIZE);

	block->size = (length + page - 1) & -page;
	block->fd = memfd_create("cragdv_alloc", MFD_CLOEXEC | MFD_ALLOW_SEALING |
							 (huge ? MFD_HUGETLB | MFD_HUGE_2MB : 0));
	if (block->fd < 0)
		return -errno;
	block->start = MAP_FAILED;
	if (!ftruncate(block->fd, (off_t)block->size) &&
	    !fcntl(block->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		block->start =
			mmap(NULL, block->size, PROT_READ | PROT_WRITE, MAP_SHARED, block->fd, 0);
	if (block->start != MAP_FAILED &&
	    !(huge && TEMP_FAILURE_RETRY(fallocate(block->fd, 0, 0, (off_t)block->size))))
		return 0;
	if (block->start != MAP_FAILED)
		munmap(block->start, block->size);
	close(block->fd);
	return -ENOMEM;
}

static int
allocate(size_t length, uint32_t flags, void **start)
{
	if (flags & ~CRAGDV_ALLOC_HUGE_ONLY)
		return -EOPNOTSUPP;
	if (!length)
		return -EINVAL;

	struct block *block = length <= PTRDIFF_MAX - HUGE_PAGE ? calloc(1, sizeof(*block)) : NULL;

	if (!block)
		return -ENOMEM;

	int err = map_block(block, length, true);

	if (err && !(flags & CRAGDV_ALLOC_HUGE_ONLY))
		err = map_block(block, length, false);
	else if (err && err != -EMFILE && err != -ENFILE)
		err = vb_refuse(-ENOMEM,
				"too few 2 MiB hugepages are free for %zu bytes: reserve more with "
				"dpdk-hugepages.py",
				length);
	if (err) {
		free(block);
		return err;
	}
	*start = block->start;
	lock_blocks();
	LIST_INSERT_HEAD(&blocks, block, link);
	unlock_blocks();
	return 0;
}

void *
cragdv_alloc(size_t length, uint32_t flags)
{
	return VB_AS_POINTER(void, allocate, length, flags);
}

int
cragdv_free(void *start)
{
	struct block *block;

	if (!start)
		return 0;
	lock_blocks();
	LIST_FOREACH(block, &blocks, link)
		if (block->start == start)
			break;
	if (block)
		LIST_REMOVE(block, link);
	unlock_blocks();
	if (!block)
		return vb_as_errno(vb_refuse(
			-EINVAL, "%p is not from cragdv_alloc, or was freed before", start));
	munmap(block->start, block->size);
	close(block->fd);
	free(block);
	return 0;
}
