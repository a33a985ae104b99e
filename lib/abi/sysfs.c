/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/sysfs.h"

#include <ftw.h>
#include <stdio.h>

#define OPEN_FOLDERS 8

static int
remove_entry(const char *path, const struct stat *file, int kind, struct FTW *position)
{
	(void)file, (void)kind, (void)position;
	remove(path);
	return 0;
}

void
crag_remove_tree(const char *path)
{
	nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
