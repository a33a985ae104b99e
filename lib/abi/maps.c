/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* "start-end rwxp offset major:minor inode name" */
static bool
parse_line(char *at, struct crag_vma *vma)
{
	vma->start = strtoull(at, &at, 16);
	if (*at != '-')
		return false;
	vma->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	vma->readable = at[1] == 'r';
	vma->writable = at[2] == 'w';
	vma->shared = at[4] == 's';
	vma->offset = strtoull(at + 5, &at, 16);

	unsigned int major_number = strtoul(at, &at, 16);

	if (*at != ':')
		return false;
	vma->device = makedev(major_number, strtoul(at + 1, &at, 16));
	vma->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");

	size_t size = strcspn(at, "\n");

	if (size >= sizeof(vma->name))
		size = sizeof(vma->name) - 1;
	memcpy(vma->name, at, size);
	vma->name[size] = '\0';
	return true;
}

static void
merge(struct crag_vma *first, const struct crag_vma *next)
{
	first->readable &= next->readable;
	first->writable &= next->writable;
	first->shared &= next->shared && next->device == first->device &&
			 next->inode == first->inode && !strcmp(next->name, first->name) &&
			 next->offset - first->offset == next->start - first->start;
}

int
crag_maps_describe(int dir, const char *path, uint64_t addr, uint64_t length,
		   struct crag_vma *first)
{
	if (addr + length < addr)
		return -EFAULT;

	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	FILE *maps = fdopen(fd, "r");

	if (!maps) {
		close(fd);
		return -ENOMEM;
	}

	uint64_t covered = addr;
	struct crag_vma vma;
	char *line = NULL;
	size_t room = 0;
	int err = -EFAULT;

	while (err && getline(&line, &room, maps) > 0 && parse_line(line, &vma)) {
		if (vma.end <= covered)
			continue;
		if (vma.start > covered)
			break;
		if (covered == addr)
			*first = vma;
		else
			merge(first, &vma);
		covered = vma.end;
		if (covered >= addr + length)
			err = 0;
	}
	free(line);
	fclose(maps);
	return err;
}
