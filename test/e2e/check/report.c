/* SPDX-License-Identifier: BSD-3-Clause */
/* Failures, each with the side, scenario and operation that it belongs to. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check/check.h"

static const char *volatile scenario = "set-up";
static char subject[200];

void
report_scenario(const char *name)
{
	scenario = name;
	subject[0] = '\0';
}

void
report_subject(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(subject, sizeof(subject), format, arguments);
	va_end(arguments);
}

static void
on_alarm(int number)
{
	const char *parts[] = {"verbs-check: out of time (see --timeout) in ", scenario, "\n"};

	(void)number;
	for (size_t i = 0; i < COUNT(parts); i++)
		if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
			break;
	_exit(EXIT_FAILURE);
}

void
report_deadline(unsigned seconds)
{
	signal(SIGALRM, on_alarm);
	alarm(seconds);
}

void
fail(const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "verbs-check: %s, seed %u, %s: %s%s", options.server ? "client" : "server",
		options.plan.seed, scenario, subject, subject[0] ? ": " : "");
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

void
expect_field(const char *name, uint64_t seen, uint64_t expected)
{
	if (seen != expected)
		fail("%s is %" PRIu64 " (%#" PRIx64 "), expected %" PRIu64 " (%#" PRIx64 ")", name,
		     seen, seen, expected, expected);
}

void
must(int error, const char *call)
{
	if (error)
		fail("%s: %s", call, strerror(error < 0 ? errno : error));
}

void *
must_have(void *object, const char *call)
{
	if (!object)
		fail("%s: %s", call, strerror(errno));
	return object;
}
