/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates and frees each kind of memory. */
#include "support/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define HUGE_PAGE (2ul << 20)

const char *const memory_names[MEMORY_KINDS] = {
	[MEMORY_HEAP] = "heap",
	[MEMORY_STACK] = "stack",
	[MEMORY_BSS] = "bss",
	[MEMORY_PRIVATE_FILE] = "private-file",
	[MEMORY_MEMFD] = "memfd",
	[MEMORY_MEMFD_CLOSED] = "memfd-closed",
	[MEMORY_SYSV] = "sysv",
	[MEMORY_SHARED_ANONYMOUS] = "shared-anonymous",
	[MEMORY_SHARED_FILE] = "shared-file",
	[MEMORY_HUGETLB] = "hugetlb",
};

static uint8_t bss[MEMORY_STATIC_SIZE];
static uint8_t *stack;

void
memory_lend_stack(uint8_t *bytes)
{
	stack = bytes;
}

static int
temporary_file(void)
{
	char path[] = "/tmp/verbs-memory-XXXXXX";
	int fd = mkstemp(path);

	if (fd >= 0)
		unlink(path);
	return fd;
}

static void *
map(size_t size, int flags, int fd, off_t offset)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);

	return bytes == MAP_FAILED ? NULL : bytes;
}

/* The mapping starts a page into the file, so that a device that forgets the offset is caught. */
static void *
map_file(struct memory *memory, int fd, int flags)
{
	off_t offset = getpagesize();

	memory->fd = fd;
	if (fd < 0 || ftruncate(fd, offset + (off_t)memory->size))
		return NULL;
	return map(memory->size, flags, fd, offset);
}

static void *
attach_segment(size_t size)
{
	int id = shmget(IPC_PRIVATE, size, IPC_CREAT | 0600);

	if (id < 0)
		return NULL;

	void *bytes = shmat(id, NULL, 0);

	shmctl(id, IPC_RMID, NULL);
	return (intptr_t)bytes == -1 ? NULL : bytes;
}

static void *
allocate(struct memory *memory)
{
	switch (memory->kind) {
	case MEMORY_HEAP:
		return malloc(memory->size);
	case MEMORY_STACK:
	case MEMORY_BSS:
		errno = ENOMEM;
		if (memory->size > MEMORY_STATIC_SIZE)
			return NULL;
		return memory->kind == MEMORY_BSS ? bss : stack;
	case MEMORY_PRIVATE_FILE:
		return map_file(memory, temporary_file(), MAP_PRIVATE);
	case MEMORY_SHARED_FILE:
		return map_file(memory, temporary_file(), MAP_SHARED);
	case MEMORY_MEMFD:
	case MEMORY_MEMFD_CLOSED:
		return map_file(memory, memfd_create("verbs-memory", 0), MAP_SHARED);
	case MEMORY_SYSV:
		return attach_segment(memory->size);
	case MEMORY_SHARED_ANONYMOUS:
		return map(memory->size, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	default:
		memory->size = (memory->size + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
		return map(memory->size, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	}
}

int
memory_open(struct memory *memory, enum memory_kind kind, size_t size)
{
	*memory = (struct memory){.kind = kind, .size = size, .fd = -1};
	memory->bytes = allocate(memory);

	int error = memory->bytes ? 0 : -errno;

	if (memory->fd >= 0 && (error || kind == MEMORY_MEMFD_CLOSED)) {
		close(memory->fd);
		memory->fd = -1;
	}
	return error;
}

void
memory_close(struct memory *memory)
{
	if (memory->kind == MEMORY_HEAP)
		free(memory->bytes);
	else if (memory->kind == MEMORY_SYSV)
		shmdt(memory->bytes);
	else if (memory->kind != MEMORY_STACK && memory->kind != MEMORY_BSS)
		munmap(memory->bytes, memory->size);
	if (memory->fd >= 0)
		close(memory->fd);
}
