/* SPDX-License-Identifier: BSD-3-Clause */
/* crag env: prints what `crag run` would set, for a shell to evaluate. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "library_path.h"

static void
print_export(const char *name, const char *value)
{
	printf("export %s='", name);
	for (; *value; value++) {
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

	char *path = library_path(), *preload = path ? library_preload() : NULL;
	int status = preload ? EXIT_SUCCESS : EXIT_FAILURE;

	if (preload) {
		print_export("LD_LIBRARY_PATH", path);
		print_export("LD_PRELOAD", preload);
	}
	free(path);
	free(preload);
	return status;
}
