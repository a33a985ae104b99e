/* SPDX-License-Identifier: BSD-3-Clause */
/* For the files that define exported verbs: each serves Crag's objects and passes on all others. */
#pragma once

#include "client/base/convention.h"
#include "client/base/stock.h"
#include "client/verbs/device.h"

/* <infiniband/verbs.h> hides these functions behind macros. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* Returns from the calling verb with the stock library's answer, unless the device is Crag's. */
#define VB_DISPATCH_DEVICE(device, verb, ...)                                                      \
	do {                                                                                       \
		if (!vb_device_is_ours(device))                                                    \
			return VB_STOCK(verb)(__VA_ARGS__);                                        \
	} while (0)

#define VB_DISPATCH(context, ...) VB_DISPATCH_DEVICE((context)->device, __VA_ARGS__)
