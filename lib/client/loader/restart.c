/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/loader/restart.h"

#include <argz.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define SELF "/proc/self/exe"

/* By the name that it was started under, if that is no script: some programs go by it. */
static const char *
program(char own[PATH_MAX])
{
	const char *given = (const char *)getauxval(AT_EXECFN);
	char resolved[PATH_MAX];

	if (!realpath(SELF, own))
		return SELF;
	return given && realpath(given, resolved) && !strcmp(resolved, own) ? given : own;
}

/* These are the kernel's, and so include the dynamic loader's own if it was run by name. */
static char *
read_arguments(size_t *size)
{
	FILE *file = fopen("/proc/self/cmdline", "re");
	char *all = NULL, *one = NULL;
	size_t room = 0;
	int err = !file;

	while (!err && getdelim(&one, &room, '\0', file) > 0)
		err = argz_add(&all, size, one);
	free(one);
	if (file)
		fclose(file);
	if (!err)
		return all;
	free(all);
	return NULL;
}

void
restart_with(char **environment, char *variable)
{
	size_t size = 0, count = 0;
	char *text = read_arguments(&size), own[PATH_MAX];

	while (environment[count])
		count++;

	char **arguments = calloc(argz_count(text, text ? size : 0) + 1, sizeof(*arguments));
	char **variables = calloc(count + 2, sizeof(*variables));

	if (text && arguments && variables) {
		argz_extract(text, size, arguments);
		memcpy(variables, environment, count * sizeof(*variables));
		variables[count] = variable;
		execve(program(own), arguments, variables);
	}
	free(variables);
	free(arguments);
	free(text);
}
