/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#define HINTS 16384
#define NEIGHBOURS 8
/*
 * A search of all descriptors is paid from a credit, to which each call adds a little. So a program
 * that has thousands open, and closes the files that it registers, does not pay for all each time.
 */
#define FIRST_CREDIT 65536
#define CREDIT_A_CALL 16

/* Where a file was last seen, by its inode number; and where the last search ended. */
static _Atomic int hints[HINTS];
static _Atomic int latest;
static _Atomic long credit = FIRST_CREDIT;

struct search {
	const struct vb_vma *vma;
	bool is_open; /* perhaps only in a mode that does not suit */
	int fd;
};

static bool
is_mapped_file(const struct stat *file, const struct vb_vma *vma)
{
	return S_ISREG(file->st_mode) && file->st_dev == vma->device && file->st_ino == vma->inode;
}

/* Only files in memory know seals. Asking any other for its status might never return. */
static bool
look_at(struct search *search, int fd)
{
	struct stat file;

	if (fcntl(fd, F_GET_SEALS) < 0 || fstat(fd, &file))
		return false;
	hints[file.st_ino % HINTS] = fd;
	if (!is_mapped_file(&file, search->vma))
		return false;
	search->is_open = true;
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
		return false;
	latest = search->fd = fd;
	return true;
}

static bool
look_nearby(struct search *search)
{
	bool found = look_at(search, hints[search->vma->inode % HINTS]);

	for (int fd = latest + 1, end = fd + NEIGHBOURS; !found && fd < end; fd++)
		found = look_at(search, fd);
	return found;
}

/* Returns whether it has looked. It goes through all, for the sake of their hints. */
static bool
look_everywhere(struct search *search)
{
	DIR *dir = credit > 0 ? opendir("/proc/thread-self/fd") : NULL;

	if (!dir)
		return false;
	for (const struct dirent *entry; (entry = readdir(dir)); credit--)
		if (entry->d_name[0] != '.')
			look_at(search, (int)strtol(entry->d_name, NULL, 10));
	closedir(dir);
	return true;
}

/*
 * Looks before it opens, since opening a device has effects and closing a file on disk would drop
 * the program's locks on it; and after, since names move.
 */
static int
open_mapped_file(const char *path, const struct vb_vma *vma)
{
	struct statfs fs;
	struct stat file;

	if (statfs(path, &fs) || (fs.f_type != TMPFS_MAGIC && fs.f_type != HUGETLBFS_MAGIC) ||
	    stat(path, &file) || !is_mapped_file(&file, vma))
		return -1;

	int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	if (fd >= 0 && (fstat(fd, &file) || !is_mapped_file(&file, vma))) {
		close(fd);
		return -1;
	}
	return fd;
}

/* Linux's names for the objects that it makes for a mapping, of which no program has a descriptor.
 */
static bool
is_anonymous(const char *name)
{
	static const char *const prefixes[] = {"/SYSV", "/dev/zero", "/anon_hugepage", "[anon"};

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

struct vb_file
vb_file_find(const struct vb_vma *vma)
{
	struct search search = {vma, .fd = -1};
	char path[64];

	/* A file on a block device is not in memory. */
	if (major(vma->device))
		return (struct vb_file){.fd = -1};
	if (credit < FIRST_CREDIT)
		credit += CREDIT_A_CALL;
	/* Closing a second descriptor of a file would drop the program's POSIX locks on it. */
	if (!is_anonymous(vma->name) &&
	    (look_nearby(&search) || !look_everywhere(&search) || search.is_open))
		return (struct vb_file){search.fd, true};
	snprintf(path, sizeof(path), "/proc/self/map_files/%" PRIx64 "-%" PRIx64, vma->start,
		 vma->end);

	int fd = open_mapped_file(path, vma);

	return (struct vb_file){.fd = fd < 0 ? open_mapped_file(vma->name, vma) : fd};
}

void
vb_file_release(struct vb_file file)
{
	if (file.fd >= 0 && !file.borrowed)
		close(file.fd);
}
