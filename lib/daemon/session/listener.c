/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket's file, and accepting clients on it. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/session/private.h"

static void
on_connection(struct crag_source *source)
{
	struct crag_device *device = CRAG_CONTAINER(source, struct crag_sessions, listener)->device;
	int fd = accept4(source->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0) {
		crag_net_meet(device->net, fd);
		crag_client_accept(device, fd);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		/* It would stay readable, so ignore it until the next tick. */
		crag_log_limited(
			"cannot accept a client (%s): raise the daemon's limit of open files",
			strerror(errno));
		crag_source_want(device->loop, source, 0);
	}
}

/* A socket that nobody answers on was left by a daemon that was killed. */
static int
remove_stale(const struct sockaddr_un *addr)
{
	struct stat file;

	if (lstat(addr->sun_path, &file))
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return -EEXIST;

	int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (probe < 0)
		return -errno;

	bool stale = connect(probe, (const struct sockaddr *)addr, sizeof(*addr)) &&
		     errno == ECONNREFUSED;

	close(probe);
	if (!stale)
		return -EADDRINUSE;
	return unlink(addr->sun_path) ? -errno : 0;
}

static int
listen_at(struct crag_device *device, const struct sockaddr_un *addr)
{
	const struct crag_config *config = &device->config;
	int err = remove_stale(addr);
	struct stat file;

	if (!err)
		err = crag_source_open(
			device->loop, &device->sessions->listener,
			socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
			on_connection);
	if (err)
		return err;
	if (bind(device->sessions->listener.fd, (const struct sockaddr *)addr, sizeof(*addr)) ||
	    lstat(addr->sun_path, &file))
		return -errno;
	device->sessions->socket_device = file.st_dev;
	device->sessions->socket_inode = file.st_ino;
	memcpy(device->sessions->socket_path, addr->sun_path,
	       sizeof(device->sessions->socket_path));
	/* Nobody can connect before `listen`, so the rights are set in time. */
	if (chown(addr->sun_path, -1, config->socket_group) ||
	    chmod(addr->sun_path, config->socket_mode) ||
	    listen(device->sessions->listener.fd, SOMAXCONN))
		return -errno;
	return 0;
}

int
crag_listener_open(struct crag_device *device)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	const char *chosen = device->config.socket;
	int err = 0;

	if (!chosen)
		err = crag_socket_of_host(addr.sun_path);
	else if (snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", chosen) >=
		 (int)sizeof(addr.sun_path))
		err = -ENAMETOOLONG;
	err = err ?: crag_socket_of_device(addr.sun_path, device->plan.number);
	if (!err && !strncmp(addr.sun_path, CRAG_RUN_DIR "/", sizeof(CRAG_RUN_DIR)) &&
	    !mkdir(CRAG_RUN_DIR, 0755))
		chmod(CRAG_RUN_DIR, 0755);
	if (!err)
		err = listen_at(device, &addr);
	if (err == -EADDRINUSE)
		crag_log("another daemon listens at %s: stop it, or give this one its own --socket",
			 addr.sun_path);
	else if (err)
		crag_log("cannot listen at %s (%s): run as root, or name another place with "
			 "--socket",
			 addr.sun_path, strerror(-err));
	return err;
}

static bool
has_lost_file(const struct crag_sessions *sessions)
{
	struct stat file;

	if (lstat(sessions->socket_path, &file))
		return errno == ENOENT || errno == ENOTDIR;
	return file.st_dev != sessions->socket_device || file.st_ino != sessions->socket_inode;
}

/* Clients that are connected notice nothing. */
void
crag_listener_check(struct crag_device *device)
{
	if (!device->sessions->socket_path[0] || !has_lost_file(device->sessions))
		return;
	crag_listener_close(device);
	if (crag_listener_open(device)) {
		crag_listener_close(device);
		crag_device_fail(device, "its socket has been deleted");
		return;
	}
	CRAG_NOTIFY(device, socket_restored, device);
	crag_log_limited("%s was deleted, and has been created again",
			 device->sessions->socket_path);
}

void
crag_listener_close(struct crag_device *device)
{
	if (device->sessions->socket_path[0] && !has_lost_file(device->sessions))
		unlink(device->sessions->socket_path);
	device->sessions->socket_path[0] = '\0';
	crag_source_close(device->loop, &device->sessions->listener);
}
