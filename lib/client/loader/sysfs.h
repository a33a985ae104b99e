/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns a path under /sys/class/infiniband into one in the tree that the daemon keeps: see
 * abi/sysfs.h. The device's node becomes /dev/null. Any thread may call these, and they leave errno
 * alone.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "abi/sysfs.h"

struct sysfs_place {
	int fd; /* that `path` names, or -1 */
	char path[PATH_MAX];
};

static inline bool
sysfs_may_serve(const char *path)
{
	return path && (!strncmp(path, CRAG_SYSFS_CLASS, sizeof(CRAG_SYSFS_CLASS) - 1) ||
			!strcmp(path, CRAG_NODE));
}

/* Returns the path to use until sysfs_leave. It is `path` itself if no daemon answers for that. */
const char *sysfs_enter(const char *path, struct sysfs_place *place);
void sysfs_leave(struct sysfs_place *place);
