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

static bool
find_folder(char *folder, size_t size)
{
	char self[PATH_MAX], library[PATH_MAX * 2];

	if (!realpath("/proc/self/exe", self)) {
		warn("cannot find this program's folder through /proc/self/exe");
		return false;
	}
	snprintf(folder, size, "%s/" CRAG_PRIVATE_LIBDIR, dirname(dirname(self)));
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

char *
library_path(void)
{
	const char *rest = getenv("LD_LIBRARY_PATH");
	char folder[PATH_MAX + sizeof(CRAG_PRIVATE_LIBDIR)];

	if (!find_folder(folder, sizeof(folder)))
		return NULL;

	char *path = malloc(strlen(folder) + (rest ? strlen(rest) : 0) + 2);

	if (!path) {
		warn("cannot build the library path");
		return NULL;
	}

	char *end = stpcpy(path, folder);

	/* An empty LD_LIBRARY_PATH adds no entry: an empty entry would mean the current folder. */
	if (rest && !*rest)
		rest = NULL;
	while (rest) {
		size_t length = strcspn(rest, ":");

		if (length != strlen(folder) || strncmp(rest, folder, length) != 0) {
			*end++ = ':';
			end = mempcpy(end, rest, length);
		}
		rest = rest[length] ? rest + length + 1 : NULL;
	}
	*end = '\0';
	return path;
}
