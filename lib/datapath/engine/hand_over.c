/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/engine/hand_over.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "roce/core/worker.h"

/* A round that moves this much is part of a long transfer. */
#define BULK_BYTES 16384
/* How long pollers go on waiting after that, or after a WRITE that was a reply. */
#define WANTED_NS 150000
/* How long after its last work the engine expects another packet. */
#define QUIET_NS 25000
/* A busy engine gathers completions for this long, and lets the pollers run at least this often. */
#define GATHER_NS 40000
#define LONGEST_NS 100000

#define REPLIES_TO_EXPECT_ONE 2

static void
note(struct crag_hand_over *state, const struct crag_worker *worker, bool busy)
{
	const _Atomic uint64_t *counts = worker->counters.value;
	struct crag_progress now = {
		.completions = worker->completions,
		.writes = counts[CRAG_COUNTER_rx_write_requests],
		.starts = worker->starts,
		.bytes = counts[CRAG_COUNTER_rx_bytes] + counts[CRAG_COUNTER_tx_bytes],
	};
	bool written = now.writes != state->seen.writes;

	if (!state->news_at && (written || now.completions != state->seen.completions))
		state->news_at = worker->now;
	if (written && state->unanswered) {
		state->replies += state->replies < REPLIES_TO_EXPECT_ONE;
		state->written = true;
		state->unanswered = false;
	}
	if (now.starts != state->seen.starts) {
		state->replies = state->unanswered ? 0 : state->replies;
		state->unanswered = true;
	}
	if (busy || now.bytes - state->seen.bytes >= BULK_BYTES ||
	    (state->replies == REPLIES_TO_EXPECT_ONE && (state->written || state->unanswered)))
		state->wanted_until = worker->now + WANTED_NS;
	state->last_work = worker->now;
	state->seen = now;
}

/*
 * A program whose requests are answered by WRITEs watches its memory once the request has
 * completed. It would then keep the core from the engine that is to store the reply. So it is woken
 * by that.
 */
static bool
expects_reply(const struct crag_hand_over *state)
{
	return state->replies == REPLIES_TO_EXPECT_ONE && state->unanswered && !state->written;
}

static bool
is_over(const struct crag_hand_over *state, uint64_t now, bool worked)
{
	if (!state->asked || now - state->waiting_since > LONGEST_NS)
		return true;
	if (expects_reply(state))
		return false;
	if (state->news_at)
		return !worked || now - state->news_at > GATHER_NS;
	return now - state->last_work > QUIET_NS;
}

/* Returns whether one is waiting again, having taken the core at once. */
static bool
wake(struct crag_hand_over *state, struct crag_bell_links *bells)
{
	struct crag_bell_link *link;
	bool again = false;

	LIST_FOREACH(link, bells, link)
		if (atomic_load_explicit(&link->bell->waiting, memory_order_relaxed) ==
		    CRAG_POLLER_WAITS) {
			link->bell->waiting = 0;
			state->woken = &link->bell->waiting;
			syscall(SYS_futex, &link->bell->waiting, FUTEX_WAKE, INT32_MAX);
			again |= link->bell->waiting == CRAG_POLLER_WAITS;
		}
	return again;
}

enum crag_pollers
crag_hand_over_round(struct crag_hand_over *state, const struct crag_worker *worker,
		     struct crag_bell_links *bells, bool worked, bool waiting, bool busy)
{
	uint64_t now = worker->now;

	state->woken = NULL;
	if (!state->page)
		return CRAG_POLLERS_NONE;
	if (worked && !worker->sr.has_core)
		note(state, worker, busy);
	if (state->asked != (now < state->wanted_until)) {
		state->asked = !state->asked;
		/* Pairs with a poller's look after it has set `waiting`. The next round wakes it.
		 */
		state->page->hand_over_cpu = state->asked ? sched_getcpu() + 1 : 0;
		state->closing = !state->asked;
		if (state->closing)
			return CRAG_POLLERS_WAITING;
	}
	/* A client that sets the word unasked must cost the engine nothing. */
	waiting &= state->asked || state->closing;
	state->closing = false;
	if (waiting && !state->waiting_since)
		state->waiting_since = now;
	if (waiting ? !is_over(state, now, worked) : worked)
		return waiting ? CRAG_POLLERS_WAITING : CRAG_POLLERS_NONE;

	enum crag_pollers result = !waiting		  ? CRAG_POLLERS_NONE
				   : expects_reply(state) ? CRAG_POLLERS_WATCHING
				   : state->written	  ? CRAG_POLLERS_ANSWERED
							  : CRAG_POLLERS_WOKEN;

	state->waiting_since = state->news_at = 0;
	state->written = false;
	/* The engine may have moved. */
	if (waiting && state->asked && state->page->hand_over_cpu != sched_getcpu() + 1u)
		state->page->hand_over_cpu = sched_getcpu() + 1;
	return waiting && wake(state, bells) ? CRAG_POLLERS_WAITING : result;
}

void
crag_hand_over_end(struct crag_hand_over *state, struct crag_bell_links *bells)
{
	if (!state->asked && !state->closing)
		return;
	state->page->hand_over_cpu = 0;
	wake(state, bells);
	*state = (struct crag_hand_over){.page = state->page, .seen = state->seen};
}
