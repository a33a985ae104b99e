/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/maps.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

/* PROCMAP_QUERY of Linux 6.11, which older headers lack. */
struct query {
	uint64_t size, flags, addr;
	uint64_t start, end, permissions, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define QUERY _IOWR('f', 17, struct query)

enum {
	QUERY_READABLE = 1 << 0,
	QUERY_WRITABLE = 1 << 1,
	QUERY_SHARED = 1 << 3,
};

struct reader {
	FILE *file;
	bool as_text;
	char *line;
	size_t room;
};

static int
query_kernel(int fd, uint64_t addr, struct vb_vma *vma)
{
	struct query query = {.size = sizeof(query),
			      .addr = addr,
			      .name_size = sizeof(vma->name),
			      .name = (uintptr_t)vma->name};

	vma->name[0] = '\0';
	if (ioctl(fd, QUERY, &query))
		return -errno;
	vma->start = query.start;
	vma->end = query.end;
	vma->offset = query.offset;
	vma->device = makedev(query.major, query.minor);
	vma->inode = query.inode;
	vma->readable = query.permissions & QUERY_READABLE;
	vma->writable = query.permissions & QUERY_WRITABLE;
	vma->shared = query.permissions & QUERY_SHARED;
	return 0;
}

/* "start-end rwxp offset major:minor inode name" */
static bool
parse_line(char *at, struct vb_vma *vma)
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

/* The text costs time for every mapping before this one. Addresses must rise from call to call. */
static bool
find(struct reader *reader, uint64_t addr, struct vb_vma *vma)
{
	if (!reader->as_text && !query_kernel(fileno(reader->file), addr, vma))
		return true;
	reader->as_text = true;
	while (getline(&reader->line, &reader->room, reader->file) > 0 &&
	       parse_line(reader->line, vma))
		if (vma->end > addr)
			return vma->start <= addr;
	return false;
}

static bool
continues(const struct vb_vma *last, const struct vb_vma *next)
{
	return next->readable == last->readable && next->writable == last->writable &&
	       next->shared == last->shared &&
	       (!next->shared || (next->device == last->device && next->inode == last->inode &&
				  !strcmp(next->name, last->name) &&
				  next->offset - last->offset == next->start - last->start));
}

static int
append(struct vb_vmas *vmas, const struct vb_vma *vma)
{
	if (vmas->count && continues(&vmas->list[vmas->count - 1], vma)) {
		vmas->list[vmas->count - 1].end = vma->end;
		return 0;
	}
	if (!(vmas->count & (vmas->count - 1))) {
		struct vb_vma *list = reallocarray(vmas->list, 2 * vmas->count ?: 1, sizeof(*list));

		if (!list)
			return -ENOMEM;
		vmas->list = list;
	}
	vmas->list[vmas->count++] = *vma;
	return 0;
}

int
vb_maps_list(const char *path, uint64_t addr, uint64_t length, struct vb_vmas *vmas)
{
	struct reader reader = {.file = fopen(path, "re")};
	struct vb_vma vma = {.end = addr};
	int err = addr + length < addr ? -EFAULT : 0;

	if (!reader.file)
		return -errno;
	*vmas = (struct vb_vmas){0};
	while (!err && (!vmas->count || vma.end < addr + length))
		err = find(&reader, vma.end, &vma) ? append(vmas, &vma) : -EFAULT;
	free(reader.line);
	fclose(reader.file);
	if (err)
		free(vmas->list);
	return err;
}
