/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reaches the distribution's library of the same name as the caller's, which serves every other
 * device. Each client library is built with its path in CRAG_STOCK_LIBRARY. Under `crag run` that
 * leads to the program's own copy, if it has one. For any thread.
 */
#pragma once

#include <stdatomic.h>

/* Returns NULL if there is no such library. */
void *vb_stock_find(_Atomic(void *) *cache, const char *library, const char *name);

/* The stock library's function of this name, in its default version. */
#define VB_STOCK(name) VB_STOCK_AS(name, #name)

/* The same, with the type of `function`. */
#define VB_STOCK_AS(function, name)                                                                \
	({                                                                                         \
		static _Atomic(void *) cache_;                                                     \
		(__typeof__(&(function)))vb_stock_find(&cache_, CRAG_STOCK_LIBRARY, name);         \
	})
