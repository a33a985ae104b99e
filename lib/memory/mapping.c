/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "abi/maps.h"

_Thread_local struct crag_mapping *crag_mapping_current;

/* Of the process: every device's control thread adds to them. */
static _Atomic unsigned int mappings;
static _Atomic uint64_t mapped_bytes;

/*
 * Puts scratch pages under the whole mapping and lets the access run to its end, which spares the
 * fast path a sigsetjmp. `broken` is set first, so no engine takes those pages for the client's.
 */
static void
on_bus_error(int number, siginfo_t *info, void *context)
{
	struct crag_mapping *mapping = crag_mapping_current;
	int saved = errno;

	(void)context;
	if (mapping && (uintptr_t)info->si_addr - (uintptr_t)mapping->base < mapping->size) {
		mapping->broken = true;
		if (mmap(mapping->base, mapping->size, PROT_READ | PROT_WRITE,
			 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			 0) != MAP_FAILED) {
			errno = saved;
			return;
		}
	}
	signal(number, SIG_DFL);
	raise(number);
}

uint8_t *
crag_mapping_open(struct crag_mapping *mapping, int fd, uint64_t offset, uint64_t length,
		  bool writable)
{
	struct statfs fs;
	struct stat file;

	/* Only files in memory know seals. Asking any other for its status might never return. */
	if (fcntl(fd, F_GET_SEALS) < 0 || fstatfs(fd, &fs) || fstat(fd, &file) ||
	    (fs.f_type != TMPFS_MAGIC && fs.f_type != HUGETLBFS_MAGIC))
		return NULL;

	uint64_t page = fs.f_type == HUGETLBFS_MAGIC ? fs.f_bsize : getpagesize();
	uint64_t end = ((uint64_t)file.st_size + page - 1) & -page;

	if (!length || offset > end || length > end - offset)
		return NULL;

	uint64_t lead = offset % page;
	uint64_t size = (lead + length + page - 1) & -page;

	if (mappings >= CRAG_MAX_MAPPINGS || size > CRAG_MAX_MAPPED_BYTES ||
	    mapped_bytes > CRAG_MAX_MAPPED_BYTES - size)
		return NULL;

	uint8_t *base = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0),
			     MAP_SHARED | MAP_NORESERVE, fd, (off_t)(offset - lead));

	if (base == MAP_FAILED)
		return NULL;
	madvise(base, size, MADV_DONTDUMP);
	if (!mappings++)
		sigaction(SIGBUS,
			  &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
			  NULL);
	mapped_bytes += size;
	*mapping = (struct crag_mapping){.base = base, .size = size};
	return base + lead;
}

void
crag_mapping_close(struct crag_mapping *mapping)
{
	if (!mapping->base)
		return;
	munmap(mapping->base, mapping->size);
	mappings--;
	mapped_bytes -= mapping->size;
	mapping->base = NULL;
}

/*
 * The process can change its mappings between the look at the list and the opening of the link, so
 * compare the object that was opened with the line that gave the rights. The name counts because a
 * SysV segment's inode number is its id, which a memfd may have too.
 */
static bool
is_object_of(int fd, const char *link, const struct crag_vma *vma)
{
	char name[sizeof(vma->name)] = "";
	struct statx file;

	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) &&
	       S_ISREG(file.stx_mode) && file.stx_ino == vma->inode &&
	       makedev(file.stx_dev_major, file.stx_dev_minor) == vma->device &&
	       readlink(link, name, sizeof(name) - 1) > 0 && !strcmp(name, vma->name);
}

static bool
is_in_memory(const struct crag_vma *vma)
{
	/* The names that Linux gives to the objects for which a process has no path. */
	static const char *const prefixes[] = {"/SYSV",		 "/memfd:",   "/dev/zero",
					       "/anon_hugepage", "/dev/shm/", "/dev/hugepages/"};

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (!strncmp(vma->name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

int
crag_mapping_find(int process, int maps, uint64_t addr, uint64_t length, bool writable,
		  uint64_t *offset)
{
	struct crag_vma vma;
	char link[64];
	int err = crag_maps_describe_open(maps, addr, length, &vma);

	if (err)
		return err;
	if (!vma.shared || !vma.readable || (writable && !vma.writable) || !is_in_memory(&vma))
		return -EACCES;
	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, vma.start, vma.end);

	int object = openat(process, link, O_PATH | O_CLOEXEC);

	if (object < 0)
		return -errno;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", object);

	int fd = -1;

	if (is_object_of(object, link, &vma))
		fd = open(link, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
	close(object);
	*offset = vma.offset + (addr - vma.start);
	return fd < 0 ? -EACCES : fd;
}
