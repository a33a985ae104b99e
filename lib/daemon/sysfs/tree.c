/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's files as a real tree, so that programs can list it, resolve it and enter it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/socket.h"
#include "daemon/sysfs/private.h"

/* A file appears whole, by being renamed from here. */
#define DRAFT "../../draft"

struct crag_sysfs_tree {
	char path[CRAG_SOCKET_PATH_MAX + sizeof(CRAG_SYSFS_SUFFIX)];
	int device; /* its folder */
	unsigned int visited;
	char texts[SYSFS_MAX_FILES][CRAG_SYSFS_TEXT_MAX]; /* as they were written */
};

/* Otherwise another user could put a link in the tree's place. */
static bool
has_safe_parent(const char *path)
{
	char copy[PATH_MAX];
	struct stat parent;

	snprintf(copy, sizeof(copy), "%.*s.", (int)(basename(path) - path), path);
	if (stat(copy, &parent))
		return false;
	errno = EPERM;
	return (!parent.st_uid || parent.st_uid == geteuid()) &&
	       (parent.st_mode & S_ISVTX || !(parent.st_mode & (S_IWGRP | S_IWOTH)));
}

/* The socket may lie in a folder that others can write, so the tree must be the daemon's own. */
static void
remove_tree(const char *path)
{
	struct stat top;

	if (has_safe_parent(path) && !lstat(path, &top) && S_ISDIR(top.st_mode) &&
	    top.st_uid == geteuid())
		crag_remove_tree(path);
}

/* The mode does not depend on the daemon's umask. */
static bool
make_folder(int parent, const char *name)
{
	return !mkdirat(parent, name, 0755) && !fchmodat(parent, name, 0755, 0);
}

static bool
make_folders(struct crag_sysfs_tree *tree, const char *device)
{
	static const char *const folders[] = {
		"device",
		"device/net",
		"ports",
		"ports/1",
		"ports/1/gids",
		"ports/1/pkeys",
		"ports/1/gid_attrs",
		"ports/1/gid_attrs/types",
		"ports/1/gid_attrs/ndevs",
	};
	char path[PATH_MAX], interface[CRAG_SYSFS_NAME_MAX];

	snprintf(path, sizeof(path), "%s/infiniband", tree->path);
	if (!make_folder(AT_FDCWD, tree->path) || !make_folder(AT_FDCWD, path))
		return false;
	snprintf(path, sizeof(path), "%s/infiniband/%s", tree->path, device);
	if (!make_folder(AT_FDCWD, path) ||
	    (tree->device = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return false;
	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++)
		if (!make_folder(tree->device, folders[i]))
			return false;
	snprintf(interface, sizeof(interface), "/sys/class/net/%s", device);
	snprintf(path, sizeof(path), "device/net/%s", device);
	return !symlinkat(interface, tree->device, path);
}

struct crag_sysfs_tree *
crag_sysfs_tree_open(const struct crag_device *device, const char *socket)
{
	struct crag_sysfs_tree *tree = calloc(1, sizeof(*tree));

	if (!tree)
		return NULL;
	tree->device = -1;
	snprintf(tree->path, sizeof(tree->path), "%s" CRAG_SYSFS_SUFFIX, socket);
	remove_tree(tree->path);
	if (has_safe_parent(tree->path) && make_folders(tree, device->name))
		return tree;
	crag_log_limited("programs will not find %s in sysfs, because %s cannot be created (%s): "
			 "put the socket in a folder that is the daemon's own",
			 device->name, tree->path, strerror(errno));
	crag_sysfs_tree_close(tree);
	return NULL;
}

void
crag_sysfs_tree_close(struct crag_sysfs_tree *tree)
{
	if (tree->device >= 0)
		close(tree->device);
	remove_tree(tree->path);
	free(tree);
}

void
crag_sysfs_tree_mend(struct crag_sysfs_tree *tree, const char *device)
{
	char path[PATH_MAX];
	int lost = tree->device;

	snprintf(path, sizeof(path), "%s/infiniband/%s", tree->path, device);
	if (!access(path, F_OK) || errno != ENOENT || !has_safe_parent(tree->path))
		return;
	remove_tree(tree->path);
	memset(tree->texts, 0, sizeof(tree->texts));
	if (!make_folders(tree, device))
		remove_tree(tree->path);
	if (tree->device < 0)
		tree->device = lost;
	if (tree->device != lost)
		close(lost);
}

static CRAG_LAYOUT(crag_sysfs_tree, CRAG_FILE(crag_sysfs_tree, device));

void
crag_sysfs_tree_carry(struct crag_image *image, struct crag_device *device)
{
	CRAG_CARRY(image, crag_sysfs_tree, device->sysfs);
}

static bool
write_file(int folder, const char *name, const char *text)
{
	int fd = openat(folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0)
		return false;

	bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text) && !fchmod(fd, 0444);

	close(fd);
	return written && !renameat(folder, DRAFT, folder, name);
}

/* A file that cannot be written is tried again at the next update. */
static void
update_file(void *context, const char *name, const char *text)
{
	struct crag_sysfs_tree *tree = context;
	char *written = tree->texts[tree->visited++];

	if (strcmp(written, text) != 0 &&
	    (*text ? write_file(tree->device, name, text) : !unlinkat(tree->device, name, 0)))
		snprintf(written, CRAG_SYSFS_TEXT_MAX, "%s", text);
}

void
crag_sysfs_tree_update(struct crag_sysfs_tree *tree, const struct crag_device *device)
{
	tree->visited = 0;
	crag_sysfs_describe(device, update_file, tree);
}

static void
link_kernel_devices(int class)
{
	DIR *kernel = opendir(CRAG_SYSFS_CLASS);
	char target[PATH_MAX];

	for (const struct dirent *entry; kernel && (entry = readdir(kernel));) {
		snprintf(target, sizeof(target), CRAG_SYSFS_CLASS "/%s", entry->d_name);
		if (entry->d_name[0] != '.' && symlinkat(target, class, entry->d_name) &&
		    errno != EEXIST)
			break;
	}
	if (kernel)
		closedir(kernel);
}

/* The links are relative, since a container may have the folder elsewhere. */
static void
link_crag_devices(int class, const char *socket)
{
	char other[PATH_MAX], name[CRAG_NAME_MAX];

	for (unsigned int number = 1; number < CRAG_MAX_DEVICES; number++) {
		snprintf(other, sizeof(other), "%s.%u", socket, number);
		if (access(other, F_OK))
			break;
		snprintf(name, sizeof(name), "crag%u", number);
		snprintf(other, sizeof(other), "../../%s.%u" CRAG_SYSFS_SUFFIX "/infiniband/%s",
			 basename(socket), number, name);
		if (symlinkat(other, class, name) && errno != EEXIST)
			break;
	}
}

void
crag_sysfs_tree_link_others(struct crag_sysfs_tree *tree, const char *socket)
{
	int class = openat(tree->device, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = class < 0 ? NULL : fdopendir(class);

	if (!listing) {
		if (class >= 0)
			close(class);
		return;
	}
	link_kernel_devices(class);
	link_crag_devices(class, socket);
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (faccessat(class, entry->d_name, F_OK, 0) && errno == ENOENT)
			unlinkat(class, entry->d_name, 0);
	closedir(listing);
}
