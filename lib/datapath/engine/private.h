/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine's own files share. */
#pragma once

#include "datapath/engine/engine.h"
#include "datapath/engine/hand_over.h"
#include "datapath/io/io.h"
#include "port/wakeup.h"

struct crag_sleep {
	bool announced;
	struct crag_wakeup port;
	int alarms; /* an epoll set of the engine's own alarm and the clients' */
};

struct crag_engine {
	struct crag_engines *all;
	unsigned int index;
	unsigned int lcore;
	struct crag_bell_links bells;
	_Atomic uint64_t busy_ns;
	struct crag_idle idle;
	struct crag_hand_over hand_over;
	struct crag_sleep sleep;

	struct {
		_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t posted; /* a futex word, both ways */
		int (*function)(void *);
		void *argument;
		int result;
	} call;

	struct crag_io io;
};

struct crag_engines {
	struct crag_engines_config config;
	struct crag_hook *_Atomic hook;
	struct crag_engine *engine[CRAG_MAX_ENGINES];
	struct crag_io_device io;
	uint32_t mad_psn;
	uint64_t held_since; /* for a restart */
	struct crag_counters control_counters;
};

/* sleep.c. The first two are for the control thread; even a failed opening needs the closing. */
int crag_sleep_open(struct crag_engine *engine);
void crag_sleep_close(struct crag_engine *engine);
/* Lets a client's eventfd wake every engine. */
int crag_sleep_watch_alarm(struct crag_engines *all, int alarm);
/* After a round without work. It may return at once, to have another round look. */
void crag_engine_sleep(struct crag_engine *engine);
/* Takes back the announcement of a sleep. */
void crag_engine_cancel_sleep(struct crag_engine *engine);
