/* SPDX-License-Identifier: BSD-3-Clause */
/* Goes before all that uses DPDK, so that ThreadSanitizer sees the order that its rings keep. */
#pragma once

/* On x86 they would use volatile and compiler barriers. */
#define RTE_USE_C11_MEM_MODEL

#include <rte_config.h>
#include <rte_pause.h>

/* A producer publishes the slots of those that it has waited for. On x86 every load acquires. */
#define rte_wait_until_equal_32(word, value, order)                                                \
	rte_wait_until_equal_32(word, value, __ATOMIC_ACQUIRE)
