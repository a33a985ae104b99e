/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's own daemon, if it has one, and the thread on which loads run. */
#pragma once

#include "options.h"

/* Something to do again and again, until it returns false. */
struct perf_task {
	bool (*run)(struct perf_task *task, uint64_t now);
	int ended; /* an eventfd, written when it will not be called again */
};

/*
 * On the main thread, before any other is made. Without this, the process is a plain client. A
 * daemon that is not to be `loaded` with tasks runs just as cragd does.
 */
bool perf_host_open(int eal_count, char **eal, struct settings *settings, bool loaded);
/* Then runs the daemon, or only waits, until a signal or perf_host_stop. */
void perf_host_run(void);
void perf_host_stop(void);
/* From then on the daemon fails every request, which is not worth a message. */
bool perf_host_stopping(void);
void perf_host_close(void);

/*
 * Runs the task between the two halves of each of the first engine's rounds; in a plain client, on
 * a thread of its own. Each of the two ends may have one task at a time.
 */
bool perf_host_start(struct perf_task *task, bool leads);

/* For a task: the packets that a QP has sent and not had acknowledged, or -1 if it cannot tell. */
int perf_host_unacknowledged(uint32_t qpn);

/*
 * Lets the other end go first: waits a moment, or until the link is down. That end still waits for
 * this one's last TCP segment, and memif can crash if both ends close at once.
 */
void perf_host_linger(void);
