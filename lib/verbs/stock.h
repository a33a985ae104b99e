/* SPDX-License-Identifier: BSD-3-Clause */
/* Reaches the distribution's libibverbs, which serves every other device. For any thread. */
#pragma once

#include <stdatomic.h>

/* Returns NULL if there is no stock library. */
void *vb_stock_find(_Atomic(void *) *cache, const char *name);

/* The stock library's function of this name, in its default version. */
#define VB_STOCK(name)                                                                             \
	({                                                                                         \
		static _Atomic(void *) cache_;                                                     \
		(__typeof__(&(name)))vb_stock_find(&cache_, #name);                                \
	})
