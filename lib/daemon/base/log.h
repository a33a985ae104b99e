/* SPDX-License-Identifier: BSD-3-Clause */
/* The daemon's log, on standard error. A line is plain text, whatever is put in. Not for engines.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

/* Each adds to those before it. A failure of the daemon's own is always logged. */
enum crag_log_level {
	CRAG_LOG_ERROR = -2,
	CRAG_LOG_WARNING, /* what goes wrong for a client */
	CRAG_LOG_INFO,	  /* changes of a device's state */
	CRAG_LOG_DEBUG,	  /* each client's arrival and end */
};

void crag_log_set_level(enum crag_log_level level);
bool crag_log_shows(enum crag_log_level level);

void crag_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The calling thread's last line, or an empty one. */
const char *crag_log_latest(void);

/* For what a client or a peer can cause: a few lines a second, and a count of the rest. */
void crag_log_limited(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One user's part of those lines, so that none can drown another's. It begins as zeros. */
struct crag_log_budget {
	time_t second;
	unsigned int spent;
	unsigned int left_out;
};

/* Writes nothing at CRAG_LOG_ERROR. */
void crag_log_within(struct crag_log_budget *budget, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Says how many lines were left out, once it may. Returns whether the budget is whole again. */
bool crag_log_settle(struct crag_log_budget *budget);

/* Seconds on a clock that is never set. */
time_t crag_log_now(void);
