/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lock of the data path: one atomic instruction when free, and no system call unless its holder
 * is slow. Zero is an open lock. Any thread may call these.
 */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#define VB_LOCK_SPINS 256

struct vb_lock {
	atomic_bool held;
	bool elided; /* the program promised to use the object from one thread at a time */
};

static inline void
vb_lock(struct vb_lock *lock)
{
	if (lock->elided)
		return;
	while (__builtin_expect(atomic_exchange_explicit(&lock->held, true, memory_order_acquire),
				0)) {
		/* The holder may be waiting for this very core. */
		for (unsigned int n = 0; atomic_load_explicit(&lock->held, memory_order_relaxed);
		     n++)
			if (n >= VB_LOCK_SPINS)
				sched_yield();
	}
}

static inline void
vb_unlock(struct vb_lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}
