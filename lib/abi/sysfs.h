/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The device in sysfs. Only the kernel can add to /sys, so the daemon keeps a tree beside each
 * device's socket. Its folder `infiniband` stands for CRAG_SYSFS_CLASS.
 */
#pragma once

#include <stdint.h>

#define CRAG_SYSFS_CLASS "/sys/class/infiniband"
/* For all devices. UCX passes over a device whose node it may not open, and opens none. */
#define CRAG_NODE_NAME "crag"
#define CRAG_NODE "/dev/infiniband/" CRAG_NODE_NAME
/* Follows the socket's path. */
#define CRAG_SYSFS_SUFFIX ".sysfs"
#define CRAG_SYSFS_NAME_MAX 64
#define CRAG_SYSFS_TEXT_MAX 64

struct crag_sysfs_request {
	char file[CRAG_SYSFS_NAME_MAX]; /* within the class, such as crag0/node_guid */
};

struct crag_sysfs_reply {
	uint32_t has_tree;		/* and that is now up to date */
	char text[CRAG_SYSFS_TEXT_MAX]; /* of the file; empty if there is none */
};

/* The daemon exports this. Its own calls must reach the real sysfs, and never wait for itself. */
extern const char crag_is_daemon __attribute__((weak, visibility("default")));

/* Removes a folder with all in it, such as a tree that a daemon has left. It follows no link. */
void crag_remove_tree(const char *path);
