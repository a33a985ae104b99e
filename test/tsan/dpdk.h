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

/*
 * In relaxed tail mode a producer releases a word of 64 bits, of which the consumer acquires the
 * upper half. That orders them, but the sanitizer pairs only accesses to the same address.
 */
#include <sanitizer/tsan_interface.h>

#define __atomic_load_n(word, order)                                                               \
	__extension__({                                                                            \
		__auto_type loaded = __atomic_load_n(word, order);                                 \
                                                                                                   \
		if ((order) == __ATOMIC_ACQUIRE && (uintptr_t)(word) % 8 == 4)                     \
			__tsan_acquire((void *)((uintptr_t)(word)-4));                             \
		loaded;                                                                            \
	})
#include <rte_ring.h>
#undef __atomic_load_n
