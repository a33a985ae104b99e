/* SPDX-License-Identifier: BSD-3-Clause */
#include "library_path.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const library_variables[LIBRARY_VARIABLES] = {"LD_LIBRARY_PATH", "LD_PRELOAD",
							  "LD_AUDIT"};

bool
library_folder(char folder[PATH_MAX])
{
	char self[PATH_MAX], library[PATH_MAX * 2];

	if (!realpath("/proc/self/exe", self)) {
		warn("cannot find this program's folder through /proc/self/exe");
		return false;
	}
	snprintf(folder, PATH_MAX, "%s/" CRAG_PRIVATE_LIBDIR, dirname(dirname(self)));
	snprintf(library, sizeof(library), "%s/libibverbs.so.1", folder);

	/* In either case the loader would fall back on the stock library without a word. */
	if (access(library, R_OK)) {
		warn("install Crag with `meson install` and run it from there: cannot read %s",
		     library);
		return false;
	}
	if (strpbrk(folder, ":;")) {
		warnx("LD_LIBRARY_PATH cannot name %s: install Crag in a path without ':' or ';'",
		      folder);
		return false;
	}
	return true;
}

void
find_daemon(char path[PATH_MAX])
{
	char self[PATH_MAX];

	if (!realpath("/proc/self/exe", self))
		err(EXIT_FAILURE, "cannot find this program's folder through /proc/self/exe");
	snprintf(path, PATH_MAX, "%s/cragd", dirname(self));
}

static bool
put_first(const char *variable, const char *first)
{
	const char *rest = getenv(variable);
	char *path = malloc(strlen(first) + (rest ? strlen(rest) : 0) + 2);

	if (!path) {
		warn("cannot allocate memory for %s", variable);
		return false;
	}

	char *end = stpcpy(path, first);

	/* An empty list adds no entry: an empty entry would mean the current folder. */
	if (rest && !*rest)
		rest = NULL;
	while (rest) {
		size_t length = strcspn(rest, ":");

		if (length != strlen(first) || strncmp(rest, first, length) != 0) {
			*end++ = ':';
			end = mempcpy(end, rest, length);
		}
		rest = rest[length] ? rest + length + 1 : NULL;
	}
	*end = '\0';

	bool set = !setenv(variable, path, 1);

	if (!set)
		warn("cannot set %s", variable);
	free(path);
	return set;
}

bool
library_set_variables(void)
{
	char folder[PATH_MAX], preloaded[PATH_MAX * 2], audit[PATH_MAX * 2];

	if (!library_folder(folder))
		return false;
	snprintf(preloaded, sizeof(preloaded), "%s/" PRELOADED_LIBRARY, folder);
	snprintf(audit, sizeof(audit), "%s/" AUDIT_LIBRARY, folder);
	/* A space would end a preloaded path. A bare name is looked for on the library path. */
	return put_first("LD_LIBRARY_PATH", folder) &&
	       put_first("LD_PRELOAD", strchr(folder, ' ') ? PRELOADED_LIBRARY : preloaded) &&
	       put_first("LD_AUDIT", audit);
}
