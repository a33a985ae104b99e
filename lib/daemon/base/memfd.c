/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int
crag_memfd_create(const char *name, size_t size, void **memory)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	if (!ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)) {
		void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (mapped != MAP_FAILED) {
			*memory = mapped;
			return fd;
		}
	}

	int err = -errno;

	close(fd);
	return err;
}

void
crag_memfd_carry(struct crag_image *image, int fd, size_t size, void *memory)
{
	if (!memory)
		return;
	if (crag_image_loads(image) &&
	    (memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
		crag_image_refuse(image,
				  "it cannot map a client's rings (%s): raise its limits of memory",
				  strerror(errno));
	crag_carry_address(image, memory, size);
}

/* The mode keeps a holder from opening it again by way of /proc. */
int
crag_memfd_read_only(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = fchmod(fd, S_IRUSR) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int
crag_memfd_wipe(int fd, size_t offset, size_t size)
{
	return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size)
		       ? -errno
		       : 0;
}
