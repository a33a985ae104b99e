/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct rate {
	unsigned int at_once;
	unsigned int a_second;
};

static const struct rate of_all = {200, 20}, of_a_user = {40, 2};

static _Atomic int current_level = CRAG_LOG_INFO;

void
crag_log_set_level(enum crag_log_level level)
{
	current_level = level;
}

bool
crag_log_shows(enum crag_log_level level)
{
	return level <= current_level;
}

static _Thread_local char line[512];

const char *
crag_log_latest(void)
{
	return line;
}

static void
write_line(const char *format, va_list arguments)
{
	vsnprintf(line, sizeof(line), format, arguments);
	for (char *at = line; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\x7f')
			*at = '?';
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

void
crag_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
}

time_t
crag_log_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec;
}

/* Returns how many lines have been left out, if it is time to tell. */
static unsigned int
refill(struct crag_log_budget *budget, const struct rate *rate)
{
	time_t now = crag_log_now(), earned = (now - budget->second) * rate->a_second;
	unsigned int left_out = budget->left_out;

	if (!earned)
		return 0;
	budget->second = now;
	budget->spent = earned < budget->spent ? budget->spent - earned : 0;
	budget->left_out = 0;
	return left_out;
}

static bool
spend(struct crag_log_budget *budget, const struct rate *rate)
{
	bool allowed = budget->spent < rate->at_once;

	budget->spent += allowed;
	budget->left_out += !allowed;
	return allowed;
}

static void
write_limited(const char *format, va_list arguments)
{
	static _Thread_local struct crag_log_budget budget;
	unsigned int left_out = refill(&budget, &of_all);

	if (left_out)
		crag_log("%u more lines were left out", left_out);
	if (spend(&budget, &of_all))
		write_line(format, arguments);
}

void
crag_log_limited(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_limited(format, arguments);
	va_end(arguments);
}

bool
crag_log_settle(struct crag_log_budget *budget)
{
	unsigned int left_out = refill(budget, &of_a_user);

	if (left_out)
		crag_log_limited("%u more lines about one user were left out", left_out);
	return !budget->spent;
}

void
crag_log_within(struct crag_log_budget *budget, const char *format, ...)
{
	va_list arguments;

	crag_log_settle(budget);
	if (!crag_log_shows(CRAG_LOG_WARNING) || !spend(budget, &of_a_user))
		return;
	va_start(arguments, format);
	write_limited(format, arguments);
	va_end(arguments);
}
