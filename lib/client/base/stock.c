/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/base/stock.h"

#include <dlfcn.h>
#include <stddef.h>

void *
vb_stock_find(_Atomic(void *) *cache, const char *library, const char *name)
{
	void *function = atomic_load_explicit(cache, memory_order_acquire);

	if (function)
		return function;

	/* Never closed: the function is kept. */
	void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);

	function = handle ? dlsym(handle, name) : NULL;
	atomic_store_explicit(cache, function, memory_order_release);
	return function;
}
