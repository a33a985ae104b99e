/* SPDX-License-Identifier: BSD-3-Clause */
/* The leading end's runs, as the command line and the prompt ask for them. For one thread. */
#pragma once

#include <pthread.h>

#include "run.h"

struct perf_session {
	const struct perf_options *options;
	struct perf_end *end; /* NULL in a server */
	struct perf_plan plan;
	bool has_run;
	bool failed; /* a run did, or moved wrong bytes */
	bool running;
	struct perf_run run;
	sem_t timing;
	pthread_t thread;
};

/* Each returns false when it has logged why. */

/* Measures each size for the plan's seconds. */
bool perf_session_run(struct perf_session *session);
/* Returns when the traffic has begun, with the first size. It flows until it is stopped. */
bool perf_session_start(struct perf_session *session);
bool perf_session_stop(struct perf_session *session);

void perf_sleep(double seconds);

/* shell.c: the commands of a file, and those typed at the prompt. */
bool perf_shell(struct perf_session *session);
