/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Of Linux 6.5, which older headers lack. */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

static void
read_name(struct crag_client *client)
{
	int fd = client->process < 0 ? -1 : openat(client->process, "comm", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, client->name, sizeof(client->name));

	if (fd >= 0)
		close(fd);
	if (size <= 0) {
		snprintf(client->name, sizeof(client->name), "a client");
		return;
	}
	client->name[--size] = '\0';
	while (size--)
		if (!isascii(client->name[size]) || !isprint(client->name[size]))
			client->name[size] = '?';
}

/* Older kernels offer only the id, which may have passed to another process since the connect. */
static int
open_peer(int sock, pid_t pid)
{
	int fd;

	if (!getsockopt(sock, SOL_SOCKET, SO_PEERPIDFD, &fd, &(socklen_t){sizeof(fd)}))
		return fd;
	return errno == ENOPROTOOPT ? pidfd_open(pid, 0) : -1;
}

int
crag_process_find(struct crag_client *client, int sock)
{
	int pidfd = client->space.pid ? open_peer(sock, client->space.pid) : -1;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", client->space.pid);
	client->process = pidfd < 0 ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* The folder is the right one if the process has outlived its opening. */
	if (client->process >= 0 && poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0)) {
		close(client->process);
		client->process = -1;
	}
	read_name(client);
	return pidfd;
}

/* Engines will write to it with the daemon's rights, and must never wait on it. */
bool
crag_process_is_memory_file(int fd)
{
	char link[32], target[64];
	struct statfs fs;
	struct statx file;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t size = readlink(link, target, sizeof(target));

	if (size < 4 || (size_t)size == sizeof(target) || memcmp(target + size - 4, "/mem", 4) != 0)
		return false;
	/* A bind mount can give any file of /proc that name. */
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MODE, &file) &&
	       !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	       file.stx_mode == (S_IFREG | 0600) && !fstatfs(fd, &fs) &&
	       fs.f_type == PROC_SUPER_MAGIC;
}

/* An address that is not mapped gives an error, and an address space that is gone nothing. */
bool
crag_process_has_left(const struct crag_client *client)
{
	char byte;

	return client->space.mem >= 0 && !pread(client->space.mem, &byte, 1, 0);
}

/*
 * The open list is bound to one address space, and is empty once that is gone. So if it still has
 * lines after the look at the owner, they are not those of a setuid program.
 */
int
crag_process_open_mapped(const struct crag_client *client, uint64_t addr, uint64_t length,
			 bool writable, uint64_t *offset)
{
	int maps = openat(client->process, "maps", O_RDONLY | O_CLOEXEC), fd = -EACCES;
	struct stat owner;

	if (maps < 0)
		return -errno;
	if (crag_is_administrator(client->uid) ||
	    (!fstatat(client->process, "maps", &owner, 0) && owner.st_uid == client->uid))
		fd = crag_mapping_find(client->process, maps, addr, length, writable, offset);
	close(maps);
	return fd;
}

static bool
read_capabilities(int process, uint64_t *effective, uint64_t *inheritable)
{
	int fd = openat(process, "status", O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *line = NULL;
	size_t room = 0;

	if (!file) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	while (getline(&line, &room, file) > 0) {
		if (!strncmp(line, "CapEff:", strlen("CapEff:")))
			*effective = strtoull(line + strlen("CapEff:"), NULL, 16);
		if (!strncmp(line, "CapInh:", strlen("CapInh:")))
			*inheritable = strtoull(line + strlen("CapInh:"), NULL, 16);
	}
	free(line);
	fclose(file);
	return true;
}

/* No process can return to an outer namespace, so it was there when its capabilities were read. */
static bool
shares_user_namespace(int process)
{
	struct stat own, theirs;

	if (stat("/proc/self/ns/user", &own))
		return errno == ENOENT;
	return !fstatat(process, "ns/user", &theirs, 0) && theirs.st_ino == own.st_ino;
}

/*
 * A client could send its request and then run a privileged program, such as ping. That would make
 * the capability effective, but never inheritable.
 */
bool
crag_process_capable(const struct crag_client *client, unsigned int capability)
{
	uint64_t effective = 0, inheritable = 0;

	if (client->process < 0)
		return client->uid == 0;
	if (!read_capabilities(client->process, &effective, &inheritable))
		return false;
	if (client->uid != 0)
		effective &= inheritable;
	return (effective >> capability & 1) && shares_user_namespace(client->process);
}
