/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/timer.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define TICK (1ull << CRAG_TICK_SHIFT)
#define TURN (CRAG_WHEEL_SLOTS * TICK)
#define START (1000 * TURN)
#define TIMERS 200

static struct crag_wheel wheel = {.tick = START / TICK};
static struct crag_timer timers[TIMERS];

Test(timer, fires_once_at_the_first_tick_after_its_time)
{
	crag_timer_set(&wheel, timers, START + 5 * TICK);
	cr_expect_null(crag_wheel_expire(&wheel, START + 6 * TICK - 1));
	cr_expect_eq(crag_wheel_expire(&wheel, START + 6 * TICK), timers);
	cr_expect_null(crag_wheel_expire(&wheel, START + 3 * TURN));
}

Test(timer, keeps_the_earliest_of_its_times)
{
	crag_timer_set(&wheel, timers, START + 9 * TICK);
	crag_timer_set(&wheel, timers, START + 2 * TICK);
	crag_timer_set(&wheel, timers, START + 7 * TICK);
	cr_expect_eq(crag_wheel_expire(&wheel, START + 3 * TICK), timers);
	cr_expect_eq(wheel.count, 0);
}

Test(timer, a_cancelled_one_leaves_its_neighbours)
{
	for (int i = 0; i < 2; i++)
		crag_timer_set(&wheel, &timers[i], START);
	crag_timer_cancel(&wheel, &timers[1]);
	crag_timer_cancel(&wheel, &timers[1]);
	cr_expect_eq(crag_wheel_expire(&wheel, START + TICK), &timers[0]);
	cr_expect_null(crag_wheel_expire(&wheel, START + TURN));
}

Test(timer, one_that_is_set_in_the_past_waits_for_the_next_tick)
{
	crag_timer_set(&wheel, timers, 0);
	cr_expect_null(crag_wheel_expire(&wheel, START));
	cr_expect_eq(crag_wheel_expire(&wheel, START + TICK), timers);
}

Test(timer, none_is_late_or_lost_however_the_clock_jumps)
{
	uint64_t deadlines[TIMERS], now = START;
	unsigned int due = 0, early = 0;

	for (int i = 0; i < TIMERS; i++)
		crag_timer_set(&wheel, &timers[i], deadlines[i] = now);
	for (int step = 0; step < 20000; step++) {
		now += random() % (step % 500 ? 20 * TICK : 3 * TURN);
		for (struct crag_timer *timer; (timer = crag_wheel_expire(&wheel, now));) {
			uint64_t *deadline = &deadlines[timer - timers];

			if (*deadline > now) {
				early++;
			} else {
				due++;
				*deadline = now + random() % (random() % 8 ? 100 * TICK : 3 * TURN);
			}
			crag_timer_set(&wheel, timer, *deadline);
		}
		cr_assert_eq(wheel.count, TIMERS);
		for (int i = 0; i < TIMERS; i++)
			cr_assert_gt(deadlines[i] + TICK, now);
	}
	cr_expect(early && early < due / 2, "%u early and %u due", early, due);
}

Test(timer, the_next_time_is_the_first_at_which_one_fires)
{
	cr_expect_eq(crag_wheel_next(&wheel), CRAG_NEVER);
	for (int i = 0; i < TIMERS; i++)
		crag_timer_set(&wheel, &timers[i], START + random() % (2 * TURN));
	for (uint64_t next; (next = crag_wheel_next(&wheel)) != CRAG_NEVER;) {
		cr_assert_null(crag_wheel_expire(&wheel, next - 1));
		cr_assert_not_null(crag_wheel_expire(&wheel, next));
		while (crag_wheel_expire(&wheel, next))
			;
	}
	cr_expect_eq(wheel.count, 0);
}

Test(timer, one_that_is_set_after_a_long_pause_does_not_fire_early)
{
	const uint64_t now = START + 1000 * TURN;

	crag_wheel_skip(&wheel, now);
	crag_timer_set(&wheel, timers, now + TICK);
	crag_wheel_skip(&wheel, now + TURN);
	cr_expect_null(crag_wheel_expire(&wheel, now));
	cr_expect_eq(crag_wheel_next(&wheel), now + 2 * TICK);
}
