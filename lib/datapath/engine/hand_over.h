/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets an engine keep a core that it shares with pollers, and give it back at the right moment. A
 * poller that finds nothing then waits on its doorbell, until the engine has something for it or
 * expects nothing more. That costs more than a yield. So the engine asks for it only while it naps,
 * is busy or moves bulk data, or while WRITEs answer its programs' requests. Only the engine's
 * thread calls these.
 */
#pragma once

#include "datapath/engine/engine.h"

LIST_HEAD(crag_bell_links, crag_bell_link);

/* What the worker has done, as running counts. */
struct crag_progress {
	uint32_t completions;
	uint32_t writes; /* received */
	uint32_t starts;
	uint32_t bytes;
};

struct crag_hand_over {
	struct crag_device_page *page; /* NULL if the engine never asks */
	struct crag_progress seen;
	uint64_t last_work;
	uint64_t wanted_until;
	uint64_t waiting_since;	 /* 0 while no poller waits */
	uint64_t news_at;	 /* when the first thing happened that they have not seen; or 0 */
	_Atomic uint32_t *woken; /* the word of the last poller that this round has woken */
	bool asked;
	bool closing;	 /* it has stopped asking, and has yet to wake the last pollers */
	bool written;	 /* the news include a WRITE */
	bool unanswered; /* a request has left, and no WRITE has come since */
	uint8_t replies; /* requests in a row that a WRITE has followed */
};

/*
 * Call it after each round on a shared core. `waiting` says whether a doorbell's word was set,
 * and `busy` whether the engine has had little time to spare, or naps.
 */
enum crag_pollers crag_hand_over_round(struct crag_hand_over *state,
				       const struct crag_worker *worker,
				       struct crag_bell_links *bells, bool worked, bool waiting,
				       bool busy);

/* Before the engine stops running rounds. */
void crag_hand_over_end(struct crag_hand_over *state, struct crag_bell_links *bells);
