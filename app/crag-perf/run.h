/* SPDX-License-Identifier: BSD-3-Clause */
/* One test from start to finish, at either end. */
#pragma once

#include <jansson.h>
#include <semaphore.h>

#include "end.h"

struct perf_run {
	struct perf_test test;
	double seconds; /* 0 for no limit */
	_Atomic bool stop;
	sem_t *timing; /* if not NULL, posted when the timed part begins */
};

/* Returns the result; or NULL, after which the other end is gone. The QPs stay until the next. */
json_t *perf_lead(struct perf_end *end, const struct perf_run *run);

/* Follows the other end's tests until it hangs up. Returns whether all of them went well. */
bool perf_follow(struct perf_end *end);
