/* SPDX-License-Identifier: BSD-3-Clause */
/* The complaint about a command line. */
#include <err.h>
#include <stdarg.h>
#include <stdio.h>

#include "commands.h"

int
usage_error(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	warnx("%s: see crag --help", text);
	return EXIT_USAGE;
}
