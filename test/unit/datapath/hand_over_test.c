/* SPDX-License-Identifier: BSD-3-Clause */
/* When an engine asks pollers to wait for it, and when it wakes them. */
#include <criterion/criterion.h>

#include "datapath/engine/hand_over.h"
#include "roce/core/worker.h"

#define US 1000ull

static struct crag_worker worker = {.now = 1};
static struct crag_device_page page;
static struct crag_doorbell bell;
static struct crag_bell_link own = {.bell = &bell};
static struct crag_bell_links bells = {&own};
static struct crag_hand_over state = {.page = &page};

static enum crag_pollers
run_round(bool worked)
{
	worker.now += US;
	return crag_hand_over_round(&state, &worker, &bells, worked, bell.waiting, false);
}

static enum crag_pollers
move_bulk(void)
{
	CRAG_COUNT_N(&worker, tx_bytes, 64 << 10);
	return run_round(true);
}

/* Returns for how many us of idle rounds the poller waits. */
static unsigned int
wait_out(enum crag_pollers expected)
{
	unsigned int rounds = 1;
	enum crag_pollers result;

	while ((result = run_round(false)) == CRAG_POLLERS_WAITING)
		cr_assert_lt(++rounds, 1000);
	cr_assert(result == expected && !bell.waiting);
	return rounds;
}

static void
complete_a_request(void)
{
	worker.starts++;
	run_round(true);
	worker.completions++;
	run_round(true);
}

static void
receive_a_write(void)
{
	CRAG_COUNT(&worker, rx_write_requests);
	run_round(true);
}

Test(hand_over, is_asked_for_during_bulk_transfers_and_not_for_small_ones)
{
	complete_a_request();
	cr_assert_not(page.hand_over_cpu);
	move_bulk();
	cr_assert(page.hand_over_cpu);
	for (int i = 0; page.hand_over_cpu; i++) {
		cr_assert_lt(i, 200);
		run_round(false);
	}
	/* One that had just seen the request is woken, and one that was never asked is not heard.
	 */
	bell.waiting = CRAG_POLLER_WAITS;
	cr_assert_eq(wait_out(CRAG_POLLERS_WOKEN), 1);
	bell.waiting = CRAG_POLLER_WAITS;
	cr_assert(run_round(false) == CRAG_POLLERS_NONE && bell.waiting);
}

Test(hand_over, ends_before_the_engine_stops)
{
	bell.waiting = CRAG_POLLER_WAITS;
	move_bulk();
	crag_hand_over_end(&state, &bells);
	cr_assert(!page.hand_over_cpu && !bell.waiting);
}

Test(hand_over, ends_after_a_completion_or_when_traffic_stops)
{
	bell.waiting = CRAG_POLLER_WAITS;
	worker.completions++;
	cr_assert_eq(move_bulk(), CRAG_POLLERS_WAITING);
	cr_assert_eq(wait_out(CRAG_POLLERS_WOKEN), 1);
	bell.waiting = CRAG_POLLER_WAITS;
	move_bulk();
	cr_assert_eq(wait_out(CRAG_POLLERS_WOKEN), 26);
}

Test(hand_over, another_programs_endless_traffic_keeps_a_poller_only_so_long)
{
	unsigned int rounds = 0;

	bell.waiting = CRAG_POLLER_WAITS;
	while (move_bulk() == CRAG_POLLERS_WAITING)
		cr_assert_leq(++rounds, 101);
	cr_assert_not(bell.waiting);
}

Test(hand_over, waits_for_the_write_that_answers_a_request_until_one_fails_to_come)
{
	for (int i = 0; i < 2; i++) {
		complete_a_request();
		receive_a_write();
	}
	run_round(false);
	bell.waiting = CRAG_POLLER_WAITS;
	complete_a_request();
	for (int i = 0; i < 30; i++)
		cr_assert_eq(run_round(false), CRAG_POLLERS_WAITING);
	receive_a_write();
	cr_assert_eq(wait_out(CRAG_POLLERS_ANSWERED), 1);

	bell.waiting = CRAG_POLLER_WAITS;
	complete_a_request();
	cr_assert_eq(wait_out(CRAG_POLLERS_WATCHING), 100);
	bell.waiting = CRAG_POLLER_WAITS;
	worker.starts++;
	worker.completions++;
	move_bulk();
	cr_assert_eq(wait_out(CRAG_POLLERS_WOKEN), 1);
}
