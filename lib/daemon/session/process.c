/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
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
	int pidfd = client->pid ? open_peer(sock, client->pid) : -1;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", client->pid);
	client->process = pidfd < 0 ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* The folder is the right one if the process has outlived its opening. */
	if (client->process >= 0 && poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0)) {
		close(client->process);
		client->process = -1;
	}
	read_name(client);
	return pidfd;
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

static ssize_t
read_user_map(int folder, const char *path, char *text, size_t size)
{
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	ssize_t length = read(fd, text, size);

	close(fd);
	return length < 0 ? -EIO : length;
}

/*
 * Telling namespaces apart by their links takes the right to trace the process. The map of user ids
 * is open to all, and only one who has those ids can give a new namespace the daemon's map. No
 * process can return to an outer namespace, so it was there when its capabilities were read.
 */
static bool
shares_user_namespace(int process)
{
	char own[4096], theirs[sizeof(own)];
	ssize_t length = read_user_map(AT_FDCWD, "/proc/self/uid_map", own, sizeof(own));

	if (length < 0)
		return length == -ENOENT;
	return read_user_map(process, "uid_map", theirs, sizeof(theirs)) == length &&
	       !memcmp(own, theirs, length);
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
