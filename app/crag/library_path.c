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

#define FOLDER_MAX (PATH_MAX + sizeof(CRAG_PRIVATE_LIBDIR))
#define PRELOADED "libcrag-sysfs.so"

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

/* The list in `variable`, with `first` in front and nowhere else. */
static char *
put_first(const char *variable, const char *first)
{
	const char *rest = getenv(variable);
	char *path = malloc(strlen(first) + (rest ? strlen(rest) : 0) + 2);

	if (!path) {
		warn("cannot allocate memory for %s", variable);
		return NULL;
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
	return path;
}

char *
library_path(void)
{
	char folder[FOLDER_MAX];

	return find_folder(folder, sizeof(folder)) ? put_first("LD_LIBRARY_PATH", folder) : NULL;
}

char *
library_preload(void)
{
	char folder[FOLDER_MAX], library[FOLDER_MAX + sizeof(PRELOADED)];

	if (!find_folder(folder, sizeof(folder)))
		return NULL;
	snprintf(library, sizeof(library), "%s/" PRELOADED, folder);
	/* A space would end the entry. A bare name is looked for on the library path. */
	return put_first("LD_PRELOAD", strchr(library, ' ') ? PRELOADED : library);
}
