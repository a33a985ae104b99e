/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries RoCE v2 through ordinary UDP sockets, which needs no privilege. */
#pragma once

#include "kernel/driver.h"

extern const struct crag_kernel_driver crag_udp_driver;
