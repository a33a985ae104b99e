/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/daemon/sysfs share. */
#pragma once

#include "abi/sysfs.h"
#include "daemon/device/device.h"

#define SYSFS_MAX_FILES (32 + 3 * CRAG_MAX_GIDS)

/* `name` is within the device's folder. `text` is empty for a file that is absent at present. */
typedef void sysfs_visitor(void *context, const char *name, const char *text);

/* attributes.c: visits the same files in the same order each time. */
void crag_sysfs_describe(const struct crag_device *device, sysfs_visitor *visit, void *context);

/* tree.c. Opening replaces what a killed daemon has left, and returns NULL if it fails. */
struct crag_sysfs_tree *crag_sysfs_tree_open(const struct crag_device *device, const char *socket);
void crag_sysfs_tree_update(struct crag_sysfs_tree *tree, const struct crag_device *device);
/* Lists the host's other RDMA devices beside this one. */
void crag_sysfs_tree_link_others(struct crag_sysfs_tree *tree, const char *socket);
/* Makes the folders again if they have been deleted. The next update fills them. */
void crag_sysfs_tree_mend(struct crag_sysfs_tree *tree, const char *device);
void crag_sysfs_tree_carry(struct crag_image *image, struct crag_device *device);
void crag_sysfs_tree_close(struct crag_sysfs_tree *tree);
