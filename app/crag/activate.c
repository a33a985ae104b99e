/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * crag activate and crag deactivate: put Crag's folder first on the system's library path, and its
 * sysfs library into the system's list of preloaded ones; and take both out again.
 */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "abi/activation.h"
#include "commands.h"
#include "library_path.h"

#define PRELOAD_FILE "/etc/ld.so.preload"
#define SEPARATORS " \t\n:"
#define LDCONFIG "/sbin/ldconfig"

/* Set-user-ID programs will load the libraries, and so will those of every user. */
static void
check_rights(const char *path)
{
	struct stat file;

	if (stat(path, &file))
		err(EXIT_FAILURE, "install Crag again: cannot find %s", path);

	mode_t needed = S_ISDIR(file.st_mode) ? S_IXOTH : S_IROTH;
	bool shared = file.st_mode & S_IWOTH || (file.st_mode & S_IWGRP && file.st_gid);

	if (file.st_uid || (shared && !(S_ISDIR(file.st_mode) && file.st_mode & S_ISVTX)))
		errx(EXIT_FAILURE,
		     "a user other than root can change %s, and so could take over every program: "
		     "install Crag where only root can write, such as /usr/local",
		     path);
	if (!(file.st_mode & needed))
		errx(EXIT_FAILURE,
		     "not every user can read %s: install Crag where they can, such as /usr/local",
		     path);
}

static void
check_folder(const char *folder)
{
	static const char *const libraries[] = {"libibverbs.so.1", "librdmacm.so.1",
						PRELOADED_LIBRARY, AUDIT_LIBRARY};
	char path[PATH_MAX * 2], real[PATH_MAX];

	if (strpbrk(folder, SEPARATORS "#$="))
		errx(EXIT_FAILURE,
		     "the dynamic loader's files cannot name %s: install Crag in a path without "
		     "spaces, '#', '$' or '='",
		     folder);
	for (size_t i = 0; i < sizeof(libraries) / sizeof(*libraries); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, libraries[i]);
		if (!realpath(path, real))
			err(EXIT_FAILURE, "install Crag again: cannot find %s", path);
		for (char *at = real; strcmp(at, "/") != 0; at = dirname(at))
			check_rights(at);
	}
}

/* Every program reads these files as it starts, so each changes in one step. */
static void
replace_file(const char *path, const char *first_line, const char *rest)
{
	char draft[PATH_MAX];

	if (!first_line && !*rest) {
		if (unlink(path) && errno != ENOENT)
			err(EXIT_FAILURE, "cannot remove %s", path);
		return;
	}
	snprintf(draft, sizeof(draft), "%s.crag-new", path);

	FILE *file = fopen(draft, "we");

	if (!file || fchmod(fileno(file), 0644) ||
	    (first_line && fprintf(file, "%s\n", first_line) < 0) || fputs(rest, file) < 0 ||
	    fflush(file) || fsync(fileno(file)) || fclose(file) || rename(draft, path)) {
		int cause = errno;

		unlink(draft);
		errx(EXIT_FAILURE, "cannot write %s: %s", path, strerror(cause));
	}
}

/* Removes the entries of any installation of Crag, and leaves the others as they were written. */
static void
remove_ours(char *list)
{
	const size_t ours = strlen("/" PRELOADED_LIBRARY);

	while (*list) {
		if (*list == '#')
			list += strcspn(list, "\n");

		size_t length = strcspn(list, SEPARATORS);
		char *next = list + length + !!list[length];

		if (length >= ours && !strncmp(list + length - ours, "/" PRELOADED_LIBRARY, ours))
			memmove(list, next, strlen(next) + 1);
		else
			list = next;
	}
}

static void
set_preloaded(const char *library)
{
	FILE *file = fopen(PRELOAD_FILE, "re");
	char *list = NULL;
	size_t room = 0;
	ssize_t length = file ? getdelim(&list, &room, '\0', file) : 0;

	if (file ? ferror(file) : errno != ENOENT)
		err(EXIT_FAILURE, "cannot read " PRELOAD_FILE);
	if (file)
		fclose(file);
	if (length > 0)
		remove_ours(list);
	if (library || (length > 0 && strlen(list) != (size_t)length))
		replace_file(PRELOAD_FILE, library, length > 0 ? list : "");
	free(list);
}

static void
rebuild_cache(void)
{
	char *arguments[] = {LDCONFIG, "-X", NULL};
	int status;
	pid_t child;

	if (posix_spawn(&child, LDCONFIG, NULL, NULL, arguments, (char *[]){NULL}) ||
	    waitpid(child, &status, 0) != child || status)
		errx(EXIT_FAILURE, LDCONFIG " failed: mend that, and run this command again");
}

static int
begin(int argc, char **argv)
{
	if (argc > 1)
		return usage_error("%s does not take '%s'", argv[0], argv[1]);
	if (geteuid())
		errx(EXIT_FAILURE, "%s changes /etc for the whole host: run it as root", argv[0]);
	return 0;
}

int
command_activate(int argc, char **argv)
{
	char folder[PATH_MAX], preloaded[PATH_MAX * 2];
	int status = begin(argc, argv);

	if (status || !library_folder(folder))
		return status ?: EXIT_FAILURE;
	check_folder(folder);
	snprintf(preloaded, sizeof(preloaded), "%s/" PRELOADED_LIBRARY, folder);
	replace_file(CRAG_ACTIVATION_FILE, folder, "# `crag deactivate` removes this file.\n");
	rebuild_cache();
	set_preloaded(preloaded);
	puts("Programs that start from now on see Crag's devices. `crag deactivate` undoes this.");
	return EXIT_SUCCESS;
}

int
command_deactivate(int argc, char **argv)
{
	int status = begin(argc, argv);

	if (status)
		return status;
	set_preloaded(NULL);
	replace_file(CRAG_ACTIVATION_FILE, NULL, "");
	rebuild_cache();
	return EXIT_SUCCESS;
}
