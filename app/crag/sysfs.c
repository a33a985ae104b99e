/* SPDX-License-Identifier: BSD-3-Clause */
#include "sysfs.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/limits.h"

#define CLASSES "/sys/class"
#define RDMA_CLASS CLASSES "/infiniband"
#define DEVICE RDMA_CLASS "/crag0"
#define INTERFACE CLASSES "/net/crag0"

/* A folder of classes holds folders, and a class holds relative links to its devices. */
static bool
show_again(DIR *covered, const char *folder, const struct dirent *entry)
{
	char from[PATH_MAX] = "", to[PATH_MAX];

	snprintf(to, sizeof(to), "%s/%s", folder, entry->d_name);
	if (entry->d_type == DT_LNK)
		return readlinkat(dirfd(covered), entry->d_name, from, sizeof(from) - 1) > 0 &&
		       !symlink(from, to);
	snprintf(from, sizeof(from), "/proc/self/fd/%d/%s", dirfd(covered), entry->d_name);
	return !(entry->d_type == DT_DIR ? mkdir(to, 0755) : mknod(to, S_IFREG | 0444, 0)) &&
	       !mount(from, to, NULL, MS_BIND | MS_REC, NULL);
}

static bool
add_device(unsigned int number)
{
	static const char *const folders[] = {"",	"/device",  "/device/net",
					      "/ports", "/ports/1", "/ports/1/pkeys"};
	char interface[PATH_MAX], path[PATH_MAX];

	snprintf(interface, sizeof(interface), CLASSES "/net/crag%u", number);
	if (access(interface, F_OK))
		return true;
	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++) {
		snprintf(path, sizeof(path), RDMA_CLASS "/crag%u%s", number, folders[i]);
		if (mkdir(path, 0755))
			return false;
	}
	snprintf(path, sizeof(path), RDMA_CLASS "/crag%u/device/net/crag%u", number, number);
	if (symlink(interface, path))
		return false;
	snprintf(path, sizeof(path), RDMA_CLASS "/crag%u/ports/1/pkeys/0", number);

	int pkey = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
	bool written = pkey >= 0 && dprintf(pkey, "0xffff\n") > 0;

	if (pkey >= 0)
		close(pkey);
	return written;
}

static bool
fill(DIR *covered, const char *folder)
{
	for (const struct dirent *entry; (entry = readdir(covered));)
		if (entry->d_name[0] != '.' && !show_again(covered, folder, entry))
			return false;
	if (access(RDMA_CLASS, F_OK) && mkdir(RDMA_CLASS, 0755))
		return false;
	for (unsigned int number = 0; number < CRAG_MAX_DEVICES; number++)
		if (!add_device(number))
			return false;
	return true;
}

void
sysfs_supply(void)
{
	/* Only /sys is cut off, so what the program mounts elsewhere still reaches the system. */
	if (access(INTERFACE, F_OK) || !access(DEVICE, F_OK) || unshare(CLONE_NEWNS) ||
	    mount(NULL, "/sys", NULL, MS_SLAVE | MS_REC, NULL))
		return;

	/* Nothing can be made in sysfs, so the nearest folder is covered with a copy. */
	const char *folder = access(RDMA_CLASS, F_OK) ? CLASSES : RDMA_CLASS;
	DIR *covered = opendir(folder);
	mode_t mask = umask(0);

	if (covered && !mount("crag", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") &&
	    !fill(covered, folder)) {
		warn("running without " DEVICE ", which cannot be created");
		umount2(folder, MNT_DETACH);
	}
	umask(mask);
	if (covered)
		closedir(covered);
}
