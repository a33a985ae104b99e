/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/pages.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "abi/maps.h"
#include "client/log.h"

#define WRITE_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

int
vb_pages_populate(uint64_t addr, uint64_t length, bool write)
{
	uint64_t lead = addr % sysconf(_SC_PAGESIZE);

	if (!TEMP_FAILURE_RETRY(madvise((void *)(uintptr_t)(addr - lead), length + lead,
					write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ)))
		return 0;
	if (errno == EFAULT || errno == EHWPOISON)
		return -EFAULT;
	/* Kernels before 5.14 lack the advice; the engine's first access faults the pages in. */
	return errno == ENOMEM ? -ENOMEM : 0;
}

static bool
is_mapped_file(const struct stat *file, const struct crag_vma *vma)
{
	return S_ISREG(file->st_mode) && file->st_dev == vma->device && file->st_ino == vma->inode;
}

/* Returns whether the program has the file open at all; `fd` is set only if the mode suits. */
static bool
find_open_file(const struct crag_vma *vma, int *fd)
{
	DIR *dir = opendir("/proc/thread-self/fd");
	struct dirent *entry;
	struct stat file;
	bool found = false;

	if (!dir)
		return false;
	while (*fd < 0 && (entry = readdir(dir))) {
		int candidate = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] == '.' || fstat(candidate, &file) ||
		    !is_mapped_file(&file, vma))
			continue;
		found = true;

		int mode = fcntl(candidate, F_GETFL) & (O_ACCMODE | O_PATH);

		if (mode == O_RDWR || (mode == O_RDONLY && !vma->writable))
			*fd = candidate;
	}
	closedir(dir);
	return found;
}

/* Looks before it opens, since opening a device has effects, and after, since names move. */
static int
open_mapped_file(const char *path, const struct crag_vma *vma)
{
	struct stat file;

	if (stat(path, &file) || !is_mapped_file(&file, vma))
		return -1;

	int fd = open(path, (vma->writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);

	if (fd >= 0 && (fstat(fd, &file) || !is_mapped_file(&file, vma))) {
		close(fd);
		return -1;
	}
	return fd;
}

static void
find_backing(const struct crag_vma *vma, struct vb_backing *backing)
{
	/* A System V segment's inode number is its id, which a memfd may have as well. */
	bool has_descriptors = strncmp(vma->name, "/SYSV", strlen("/SYSV")) != 0;
	char path[64];

	/* Closing a second descriptor of a file would drop the program's POSIX locks on it. */
	backing->borrowed = has_descriptors && find_open_file(vma, &backing->fd);
	if (backing->borrowed)
		return;
	snprintf(path, sizeof(path), "/proc/self/map_files/%" PRIx64 "-%" PRIx64, vma->start,
		 vma->end);
	backing->fd = open_mapped_file(path, vma);
	if (backing->fd < 0)
		backing->fd = open_mapped_file(vma->name, vma);
}

static int
refuse_range(const struct crag_mr_request *request, int err, const char *why)
{
	return vb_refuse(err, "cannot register %" PRIu64 " bytes at %#" PRIx64 ": %s",
			 request->length, request->addr, why);
}

int
vb_pages_prepare(struct crag_mr_request *request, struct vb_backing *backing)
{
	bool write = request->access & WRITE_ACCESS;
	struct crag_vma vma;

	*backing = (struct vb_backing){.fd = -1};
	if (request->access & IBV_ACCESS_ON_DEMAND || !request->length)
		return 0;

	/* /proc/self/maps is empty once the main thread has exited. */
	int err = crag_maps_describe(AT_FDCWD, "/proc/thread-self/maps", request->addr,
				     request->length, &vma);

	if (err)
		return refuse_range(request, err,
				    err == -EFAULT ? "part of the range is not mapped"
						   : "/proc/thread-self/maps cannot be read");
	if (!vma.readable)
		return refuse_range(request, -EFAULT, "part of the range is not readable");
	if (write && !vma.writable)
		return refuse_range(
			request, -EFAULT,
			"the memory is read-only, so leave out write and atomic access");
	err = vb_pages_populate(request->addr, request->length, write);
	if (err)
		return refuse_range(request, err,
				    "memory has run out, or the range passes the end of its file");
	if (vma.shared) {
		request->flags |= CRAG_MR_SHARED;
		request->file_offset = vma.offset + (request->addr - vma.start);
		find_backing(&vma, backing);
	}
	return 0;
}

void
vb_backing_release(struct vb_backing *backing)
{
	if (backing->fd >= 0 && !backing->borrowed)
		close(backing->fd);
}
