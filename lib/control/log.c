/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#define LINES_A_SECOND 20

static void
write_line(const char *format, va_list arguments)
{
	char line[512];

	vsnprintf(line, sizeof(line), format, arguments);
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

void
crag_log_limited(const char *format, ...)
{
	static _Thread_local time_t second;
	static _Thread_local unsigned int lines;
	time_t now = time(NULL);
	va_list arguments;

	if (now != second) {
		if (lines > LINES_A_SECOND)
			crag_log("%u more lines were left out", lines - LINES_A_SECOND);
		second = now;
		lines = 0;
	}
	if (++lines > LINES_A_SECOND)
		return;
	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
}
