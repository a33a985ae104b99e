/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a process's list of mappings, as /proc/PID/maps gives it. Any thread may call this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct vb_vma {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode;
	bool readable;
	bool writable;
	bool shared;
	char name[256];
};

struct vb_vmas {
	struct vb_vma *list;
	size_t count;
};

/*
 * Lists the mappings under `length` bytes at `addr`, from the file `path`. Those that go on with
 * the same object and rights count as one. Returns -EFAULT if part of the range is not mapped. On
 * success the caller frees the list.
 */
int vb_maps_list(const char *path, uint64_t addr, uint64_t length, struct vb_vmas *vmas);
