/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device, its port and its tables report. Any thread may call these. */
#pragma once

#include "client/verbs/context.h"

/* The values of the private ibv_query_gid_type, which no installed header declares. */
enum vb_sysfs_gid_type {
	VB_SYSFS_ROCE_V1,
	VB_SYSFS_ROCE_V2
};

int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
		       enum vb_sysfs_gid_type *type);

/* Fills the caller's structure of `room` bytes from the library's, with zeros beyond that. */
void vb_copy_out(void *to, size_t room, const void *from, size_t size);

/* `size` is that of the caller's structure, which may be older or newer than the library's. */
int vb_query_device(struct vb_context *ctx, void *attr, size_t size);
int vb_query_port(struct vb_context *ctx, uint32_t port, void *attr, size_t size);
/* In units of 100 Mb/s. */
int vb_query_port_speed(struct vb_context *ctx, uint32_t port, uint64_t *speed);
int vb_query_clock(struct ibv_values_ex *values);

/* Returns -ENODATA for an unused index. */
int vb_query_gid(struct vb_context *ctx, uint32_t port, uint32_t index, uint32_t flags, void *entry,
		 size_t size);
/* Returns the number of entries in use. */
int vb_query_gid_table(struct vb_context *ctx, void *entries, size_t room, uint32_t flags,
		       size_t size);
int vb_query_pkey(uint32_t port, int index, __be16 *pkey);
int vb_find_pkey(uint32_t port, __be16 pkey);
