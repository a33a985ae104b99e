/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A timing wheel, one to an engine. Its cost depends on the timers that fall due, not on how many
 * are set. A timer may fire early: its owner keeps the true deadlines and sets it again. So moving
 * a deadline later, as every ACK does, costs nothing here.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#define CRAG_TICK_SHIFT 14 /* 16 us */
#define CRAG_WHEEL_SLOTS 4096
#define CRAG_NEVER UINT64_MAX

struct crag_timer {
	LIST_ENTRY(crag_timer) link;
	uint64_t tick; /* 0 while not set */
};

struct crag_wheel {
	uint64_t tick; /* every earlier one has fired */
	unsigned int count;
	LIST_HEAD(, crag_timer) slots[CRAG_WHEEL_SLOTS];
};

void crag_timer_move(struct crag_wheel *wheel, struct crag_timer *timer, uint64_t tick);
void crag_timer_cancel(struct crag_wheel *wheel, struct crag_timer *timer);

/* Makes the timer fire no later than the first tick after `ns`. */
static inline void
crag_timer_set(struct crag_wheel *wheel, struct crag_timer *timer, uint64_t ns)
{
	uint64_t tick = (ns >> CRAG_TICK_SHIFT) + 1;

	if (!timer->tick || tick < timer->tick)
		crag_timer_move(wheel, timer, tick);
}

/* Takes one timer that is due, or returns NULL. */
struct crag_timer *crag_wheel_expire(struct crag_wheel *wheel, uint64_t now);

/* The time from which a timer is due, or CRAG_NEVER. It may look at every slot. */
uint64_t crag_wheel_next(const struct crag_wheel *wheel);

/* Call it after a pause, or the next timer makes an empty wheel step through all that it missed. */
static inline void
crag_wheel_skip(struct crag_wheel *wheel, uint64_t now)
{
	if (!wheel->count)
		wheel->tick = now >> CRAG_TICK_SHIFT;
}
