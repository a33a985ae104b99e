/* SPDX-License-Identifier: BSD-3-Clause */
/* Deadlines, for the commands that wait. */
#pragma once

#include <time.h>

static inline double
clock_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Rounded up, so that a wait of this length passes the deadline. */
static inline int
clock_ms_until(double deadline)
{
	double left = deadline - clock_seconds();

	return left > 0 ? (int)(left * 1000) + 1 : 0;
}
