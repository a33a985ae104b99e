/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "abi/activation.h"

#define LINES_PER_PERIOD 10
#define PERIOD_SECONDS 5

static enum vb_log_level
chosen_level(void)
{
	const char *name = getenv("CRAG_LOG");

	if (name && !strcmp(name, "quiet"))
		return VB_LOG_QUIET;
	return name && !strcmp(name, "debug") ? VB_LOG_DEBUG : VB_LOG_REFUSAL;
}

static bool
within_rate(void)
{
	static _Atomic time_t period_end;
	static atomic_uint lines;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (now.tv_sec >= period_end) {
		period_end = now.tv_sec + PERIOD_SECONDS;
		lines = 0;
	}

	unsigned int earlier = lines++;

	if (earlier == LINES_PER_PERIOD)
		fputs("crag: suppressing further messages: CRAG_LOG=debug shows all\n", stderr);
	return earlier < LINES_PER_PERIOD;
}

enum vb_log_level
vb_log_level_of_absence(void)
{
	const char *preloaded = getenv("LD_PRELOAD");
	bool under_crag_run = preloaded && strstr(preloaded, "libcrag-sysfs.so");

	return !under_crag_run && crag_is_activated() ? VB_LOG_DEBUG : VB_LOG_REFUSAL;
}

void
vb_log(enum vb_log_level level, const char *format, ...)
{
	enum vb_log_level chosen = chosen_level();
	char line[512];
	va_list args;

	if (level > chosen || (chosen != VB_LOG_DEBUG && !within_rate()))
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "crag: %s\n", line);
}
