/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a process's list of mappings, as /proc/PID/maps gives it. Any thread may call this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct crag_vma {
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

/*
 * Describes the mappings under `length` bytes at `addr` as one: `first` is the first of them, with
 * the permissions that all of them have. It is `shared` only if they are consecutive pieces of one
 * shared object. `path` is relative to the directory `dir`, as for openat.
 * Returns -EFAULT if part of the range is not mapped.
 */
int crag_maps_describe(int dir, const char *path, uint64_t addr, uint64_t length,
		       struct crag_vma *first);
/* The same for a list that is open and unread. */
int crag_maps_describe_open(int maps, uint64_t addr, uint64_t length, struct crag_vma *first);
