/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an engine does in a round that found no work. Only the engine's own thread calls these.
 *
 * With a core to itself it spins. On a shared core it yields, which suits neighbours that yield in
 * turn; beside one that never does, a yield costs a whole time slice, so it naps instead.
 * SLEEP is AUTO, except that after a while without work the engine is told to sleep.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "abi/rings.h"
#include "datapath/io/clock.h"
#include "roce/core/worker.h"

enum crag_idle_mode {
	CRAG_IDLE_AUTO,
	CRAG_IDLE_SPIN,
	CRAG_IDLE_YIELD,
	CRAG_IDLE_NAP,
	CRAG_IDLE_SLEEP,
	CRAG_IDLE_END
};

extern const char *const crag_idle_names[CRAG_IDLE_END];

/* Those on the engine's core, after a round: see hand_over.h. */
enum crag_pollers {
	CRAG_POLLERS_NONE, /* none waits for the engine, though some may be yielding */
	CRAG_POLLERS_WAITING,
	CRAG_POLLERS_WOKEN,
	CRAG_POLLERS_ANSWERED, /* woken for a WRITE, so they will soon poll again */
	CRAG_POLLERS_WATCHING, /* woken without it, so they may spin on their memory */
};

struct crag_idle {
	_Atomic enum crag_idle_mode mode; /* never AUTO; any thread may read it */
	enum crag_idle_mode awake;	  /* the mode that a sleep has interrupted */
	bool automatic;
	bool sleeps;
	struct crag_device_page *page;
	_Atomic uint8_t *busy; /* the count that includes this engine, or NULL */
	int64_t load;
	bool last_worked;
	uint32_t bit;
	_Atomic uint32_t *wake;	 /* a futex word that ends a nap when it is not 0 */
	_Atomic uint32_t *woken; /* if pollers have just been woken: the `waiting` of one */
	struct crag_clock clock;
	uint64_t last_round;
	uint64_t last_work;
	uint64_t woke;
	uint64_t since; /* the start of this mode, or of its current period of observation */
	uint64_t lost;
	uint64_t nap_period;
	uint64_t nap_overrun; /* a running mean */
	long switches;
	uint64_t yielded;     /* when the last yield returned */
	uint32_t completions; /* the worker's count at that time */
};

void crag_idle_init(struct crag_idle *idle, enum crag_idle_mode mode, struct crag_device_page *page,
		    unsigned int index, _Atomic uint32_t *wake);

/* A client is setting something up, so what was learnt of the neighbours may be out of date. */
void crag_idle_reconsider(struct crag_idle *idle);

/* Call it after every round, with the time by `clock` at which that began. Returns whether to
 * sleep. */
bool crag_idle_round(struct crag_idle *idle, uint64_t now, bool worked, enum crag_pollers pollers,
		     const struct crag_worker *worker);
