/* SPDX-License-Identifier: BSD-3-Clause */
/* The open contexts that ids are given: Crag's, then the stock library's. */
#pragma once

#include <infiniband/verbs.h>

int rcm_devices_get(int *count, struct ibv_context ***contexts);
int rcm_devices_free(struct ibv_context **contexts);
