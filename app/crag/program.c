/* SPDX-License-Identifier: BSD-3-Clause */
#include "program.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "abi/activation.h"

extern const ElfW(Ehdr) __ehdr_start;

static bool
find(const char *command, char path[PATH_MAX])
{
	struct stat file;

	if (strchr(command, '/'))
		return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX;
	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", command);
		if (!stat(path, &file) && S_ISREG(file.st_mode) && !access(path, X_OK))
			return true;
		folder += length;
		if (!*folder)
			return false;
	}
}

/* Leaves `name` empty if the program has none. */
static void
read_interpreter(int fd, const ElfW(Ehdr) * header, char name[PATH_MAX])
{
	ElfW(Phdr) segment;
	ssize_t length = 0;

	for (size_t i = 0; i < header->e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)) ==
			    sizeof(segment) &&
		    segment.p_type == PT_INTERP)
			length = pread(fd, name, PATH_MAX - 1, segment.p_offset);
	name[length > 0 ? length : 0] = '\0';
}

static const char *
fault_of_format(int fd, const char *path)
{
	char interpreter[PATH_MAX];
	ElfW(Ehdr) header;

	if (read(fd, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
	    header.e_machine != __ehdr_start.e_machine)
		return "it is built for another architecture: use a build for this one";
	read_interpreter(fd, &header, interpreter);
	/* The dynamic loader itself has no interpreter. */
	if (!*interpreter && strncmp(basename(path), "ld-", 3) != 0 &&
	    strcmp(basename(path), "ld.so") != 0)
		return "it is statically linked: use a build that loads libibverbs.so.1";
	if (strstr(interpreter, "ld-musl"))
		return "it is built for musl: use a build for glibc";
	return NULL;
}

/* The loader then runs in its secure mode, and ignores the environment. */
static bool
gains_privileges(const char *path, const struct stat *file)
{
	return ((file->st_mode & S_ISUID) && file->st_uid != getuid()) ||
	       ((file->st_mode & S_ISGID) && file->st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

void
program_warn_if_unserved(const char *command)
{
	const char *fault = NULL;
	char path[PATH_MAX];
	struct stat file;

	if (!find(command, path) || stat(path, &file) || !S_ISREG(file.st_mode))
		return;

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		fault = fault_of_format(fd, path);
		close(fd);
	}
	if (!fault && gains_privileges(path, &file) && !crag_is_activated())
		fault = "it has file capabilities or a set-ID bit: have root run `crag activate`";
	if (fault)
		warnx("%s will not see Crag's device, because %s", path, fault);
}
