/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes RoCE from every receive queue of an interface with AF_XDP, and leaves the rest to the
 * kernel.
 *
 * DPDK's net_af_xdp does not serve for this. Its program outlives a killed process, it needs an
 * engine for each queue, its frames must fit a page, and it cannot wake an engine.
 */
#pragma once

#include "kernel/driver.h"

extern const struct crag_kernel_driver crag_xdp_driver;
