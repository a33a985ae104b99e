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

/*
 * DPDK reads a ring's positions through volatile where it means a relaxed atomic load. The compiler
 * calls these for volatile accesses, of which the daemon has none of its own. A suppression would
 * not do: it matches only while the sanitizer still remembers the reader's stack.
 */
#define VOLATILE_ACCESS(bytes, type)                                                               \
	void __tsan_write##bytes(void *word);                                                      \
	void __tsan_volatile_read##bytes(void *word);                                              \
	void __tsan_volatile_write##bytes(void *word);                                             \
	__rte_weak void __tsan_volatile_read##bytes(void *word)                                    \
	{                                                                                          \
		(void)__atomic_load_n((type *)word, __ATOMIC_RELAXED);                             \
	}                                                                                          \
	__rte_weak void __tsan_volatile_write##bytes(void *word)                                   \
	{                                                                                          \
		__tsan_write##bytes(word);                                                         \
	}

VOLATILE_ACCESS(4, uint32_t)
VOLATILE_ACCESS(8, uint64_t)
