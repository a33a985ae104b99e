/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reaches the distribution's library of the same name as the caller's, which serves every other
 * device. Each client library is built with its path in CRAG_STOCK_LIBRARY. For any thread.
 */
#pragma once

#include <stdatomic.h>

/* Returns NULL if there is no such library. */
void *vb_stock_find(_Atomic(void *) *cache, const char *library, const char *name);

/* The stock library's function of this name, in its default version. */
#define VB_STOCK(name)                                                                             \
	({                                                                                         \
		static _Atomic(void *) cache_;                                                     \
		(__typeof__(&(name)))vb_stock_find(&cache_, CRAG_STOCK_LIBRARY, #name);            \
	})
