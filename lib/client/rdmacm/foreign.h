/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The provider for every other device. The program keeps this library's id, and behind it stands an
 * asynchronous id of the stock library that never has a QP.
 */
#pragma once

#include "client/base/stock.h"
#include "client/rdmacm/event.h"

extern const struct rcm_provider rcm_foreign;

/*
 * The stock library calls its own exports, and so enters this library's with its own ids. While
 * this is set, they pass the call straight back.
 */
extern _Thread_local bool rcm_in_stock;

/* Calls the stock library, which must be there. Needs no lock. */
#define RCM_STOCK(name, ...)                                                                       \
	({                                                                                         \
		__attribute__((cleanup(rcm_leave_stock), unused)) bool entered_ = rcm_in_stock =   \
			true;                                                                      \
		VB_STOCK(name)(__VA_ARGS__);                                                       \
	})

static inline void
rcm_leave_stock(const bool *entered)
{
	rcm_in_stock = !*entered;
}

/* Whether there are other devices, and a stock library to serve them. */
bool rcm_foreign_available(void);

/* Gives the id its stock twin, with the options that it has been given so far. */
int rcm_foreign_create(struct rcm_id *id);

/* These do nothing to an id or a channel without a twin. */
void rcm_foreign_destroy(struct rcm_id *id);
int rcm_foreign_migrate(struct rcm_id *id, struct rcm_channel *channel);
void rcm_foreign_close_channel(struct rcm_channel *channel);

/* Fails with EAGAIN if there is no event. The id of a request is `spare`. */
int rcm_foreign_fetch(struct rcm_channel *channel, struct rcm_event *event, struct rcm_id *spare);
