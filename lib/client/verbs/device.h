/* SPDX-License-Identifier: BSD-3-Clause */
/* The device list: Crag's device, then those of the stock library. Any thread may call these. */
#pragma once

#include <stdbool.h>

#include <infiniband/verbs.h>

bool vb_device_is_ours(const struct ibv_device *device);
/* Its place among the daemon's devices. */
unsigned int vb_device_number(const struct ibv_device *device);
uint64_t vb_device_guid(const struct ibv_device *device);
bool vb_device_others_may_exist(void);

int vb_device_list(int *count, struct ibv_device ***list);
void vb_device_list_free(struct ibv_device **list);
int vb_device_import(int cmd_fd, struct ibv_context **context);
