/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/stock.h"

#include <dlfcn.h>
#include <pthread.h>

static void *library;

static void
load(void)
{
	library = dlopen(CRAG_STOCK_VERBS, RTLD_NOW | RTLD_LOCAL);
}

void *
vb_stock_find(_Atomic(void *) *cache, const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	void *function = atomic_load_explicit(cache, memory_order_acquire);

	if (function)
		return function;
	pthread_once(&once, load);
	function = library ? dlsym(library, name) : NULL;
	atomic_store_explicit(cache, function, memory_order_release);
	return function;
}
