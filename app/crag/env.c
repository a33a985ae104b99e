/* SPDX-License-Identifier: BSD-3-Clause */
/* crag env: prints what `crag run` would set, for a shell to evaluate. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "library_path.h"

static void
print_export(const char *name)
{
	const char *value = getenv(name);

	printf("export %s='", name);
	for (; value && *value; value++) {
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	}
	puts("'");
}

int
command_env(int argc, char **argv)
{
	if (argc > 1)
		return usage_error("env does not take '%s'", argv[1]);
	if (!library_set_variables())
		return EXIT_FAILURE;
	for (int i = 0; i < LIBRARY_VARIABLES; i++)
		print_export(library_variables[i]);
	return EXIT_SUCCESS;
}
