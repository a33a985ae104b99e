/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/timer.h"

#include <stddef.h>

void
crag_timer_cancel(struct crag_wheel *wheel, struct crag_timer *timer)
{
	if (!timer->tick)
		return;
	LIST_REMOVE(timer, link);
	timer->tick = 0;
	wheel->count--;
}

void
crag_timer_move(struct crag_wheel *wheel, struct crag_timer *timer, uint64_t tick)
{
	crag_timer_cancel(wheel, timer);
	/* Never the slot that is firing, so a timer that sets itself cannot fire for ever. */
	if (tick <= wheel->tick)
		tick = wheel->tick + 1;
	else if (tick >= wheel->tick + CRAG_WHEEL_SLOTS)
		tick = wheel->tick + CRAG_WHEEL_SLOTS - 1;
	timer->tick = tick;
	LIST_INSERT_HEAD(&wheel->slots[tick % CRAG_WHEEL_SLOTS], timer, link);
	wheel->count++;
}

struct crag_timer *
crag_wheel_expire(struct crag_wheel *wheel, uint64_t now)
{
	uint64_t until = now >> CRAG_TICK_SHIFT;

	for (; wheel->count; wheel->tick++) {
		struct crag_timer *timer =
			LIST_FIRST(&wheel->slots[wheel->tick % CRAG_WHEEL_SLOTS]);

		if (timer) {
			crag_timer_cancel(wheel, timer);
			return timer;
		}
		if (wheel->tick >= until)
			return NULL;
	}
	wheel->tick = until;
	return NULL;
}

uint64_t
crag_wheel_next(const struct crag_wheel *wheel)
{
	uint64_t tick = wheel->tick;

	if (!wheel->count)
		return CRAG_NEVER;
	while (LIST_EMPTY(&wheel->slots[tick % CRAG_WHEEL_SLOTS]))
		tick++;
	return tick << CRAG_TICK_SHIFT;
}
