/* SPDX-License-Identifier: BSD-3-Clause */
/* A lock for the few instructions in which engines share something. Any thread may take it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

struct crag_lock {
	_Atomic bool held;
};

static inline void
crag_lock(struct crag_lock *lock)
{
	unsigned int spins = 0;

	while (atomic_exchange_explicit(&lock->held, true, memory_order_acquire))
		while (atomic_load_explicit(&lock->held, memory_order_relaxed))
			/*
			 * The holder has lost its core. A yield would not give it back if this
			 * thread has real-time priority.
			 */
			if (++spins % 8192 == 0)
				nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}

static inline void
crag_unlock(struct crag_lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}
