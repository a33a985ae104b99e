/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * For the exported verbs of rdma-core 59 to 65. The headers that Crag is built with may or may not
 * declare them, so they have other names here, and their structures give only what is read.
 */
#pragma once

#include "client/verbs/dispatch.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define VB_NEWER(type, name, parameters) type vb_##name parameters __asm__(#name)

/* The stock library's function for another device, or NULL. It may be too old to have one. */
#define VB_STOCK_FOR(context, name)                                                                \
	(vb_device_is_ours((context)->device) ? NULL : VB_STOCK_AS(vb_##name, #name))
