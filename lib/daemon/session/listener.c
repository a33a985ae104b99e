/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket's file, and accepting clients on it. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "daemon/session/private.h"

/* No socket in use has this mode, and it still lets the next daemon see that one is stale. */
#define UNCLAIMED_MODE S_IWUSR
#define ACCESS_ACL "system.posix_acl_access"
#define FD_PATH_MAX 32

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

/* A file's owner needs no privilege for this. */
static int
admit_by_acl(const char *path, gid_t group)
{
	const uint16_t all = htole16(ACL_READ | ACL_WRITE);
	const uint32_t no_id = ACL_UNDEFINED_ID;
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {{htole32(POSIX_ACL_XATTR_VERSION)},
		 {{htole16(ACL_USER_OBJ), all, no_id},
		  {htole16(ACL_GROUP_OBJ), 0, no_id},
		  {htole16(ACL_GROUP), all, htole32(group)},
		  {htole16(ACL_MASK), all, no_id},
		  {htole16(ACL_OTHER), 0, no_id}}};

	return setxattr(path, ACCESS_ACL, &acl, sizeof(acl), 0) ? -errno : 0;
}

/* Only this name lets chmod and setxattr act on a descriptor of a socket's file. */
static void
name_file(int file, char path[FD_PATH_MAX])
{
	snprintf(path, FD_PATH_MAX, "/proc/self/fd/%d", file);
}

/* The mode goes first: without the ACL, its mask would become the rights of the file's group. */
static int
clear_rights(int file)
{
	char path[FD_PATH_MAX];

	name_file(file, path);
	if (chmod(path, S_IRUSR | S_IWUSR))
		return -errno;
	return removexattr(path, ACCESS_ACL) && errno != ENODATA && errno != ENOTSUP ? -errno : 0;
}

/* Once the daemon serves clients it lacks CAP_CHOWN, and need not be in the group. */
static int
set_rights(const struct crag_config *config, int file)
{
	char path[FD_PATH_MAX];

	name_file(file, path);
	if (!chown(path, -1, config->socket_group))
		return chmod(path, config->socket_mode) ? -errno : 0;
	if (errno != EPERM)
		return -errno;
	return admit_by_acl(path, config->socket_group) ? -ENOTSUP : 0;
}

/*
 * Whoever can write the folder may have put something else at the path. So the file is opened once,
 * and changed only if it is a socket in the state in which bind leaves the daemon's.
 */
static int
claim_file(struct crag_device *device, const char path[CRAG_SOCKET_PATH_MAX])
{
	struct crag_sessions *sessions = device->sessions;
	int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), err = -EEXIST;
	struct stat file;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &file) && file.st_mode == (S_IFSOCK | UNCLAIMED_MODE) &&
	    file.st_uid == geteuid() && file.st_nlink == 1) {
		sessions->socket_device = file.st_dev;
		sessions->socket_inode = file.st_ino;
		memcpy(sessions->socket_path, path, sizeof(sessions->socket_path));
		err = set_rights(&device->config, fd);
	}
	close(fd);
	return err;
}

int
crag_listener_admit(const struct crag_sessions *sessions, const struct crag_config *config)
{
	int fd = open(sessions->socket_path, O_PATH | O_NOFOLLOW | O_CLOEXEC), err = -ENOENT;
	struct stat file;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &file) && file.st_dev == sessions->socket_device &&
	    file.st_ino == sessions->socket_inode)
		err = clear_rights(fd) ?: set_rights(config, fd);
	close(fd);
	return err;
}

static int
listen_at(struct crag_device *device, const struct sockaddr_un *addr)
{
	struct crag_source *listener = &device->sessions->listener;
	int err = remove_stale(addr);

	if (!err)
		err = crag_source_open(
			device->loop, listener,
			socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
			on_connection);
	if (err)
		return err;
	/* The file gets the mode that the socket has before. */
	if (fchmod(listener->fd, UNCLAIMED_MODE) ||
	    bind(listener->fd, (const struct sockaddr *)addr, sizeof(*addr)))
		return -errno;
	/* Nobody can connect before `listen`, so the rights are set in time. */
	err = claim_file(device, addr->sun_path);
	return err ?: listen(listener->fd, SOMAXCONN) ? -errno : 0;
}

static int
choose_path(const struct crag_device *device, char path[CRAG_SOCKET_PATH_MAX])
{
	const char *chosen = device->config.socket;
	int err = 0;

	if (!chosen)
		err = crag_socket_of_host(path);
	else if (snprintf(path, CRAG_SOCKET_PATH_MAX, "%s", chosen) >= CRAG_SOCKET_PATH_MAX)
		err = -ENAMETOOLONG;
	return err ?: crag_socket_of_device(path, device->plan.number);
}

int
crag_listener_open(struct crag_device *device)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	int err = choose_path(device, addr.sun_path);

	if (!err && !strncmp(addr.sun_path, CRAG_RUN_DIR "/", sizeof(CRAG_RUN_DIR)) &&
	    !mkdir(CRAG_RUN_DIR, 0755))
		chmod(CRAG_RUN_DIR, 0755);
	if (!err)
		err = listen_at(device, &addr);
	if (err == -EADDRINUSE)
		crag_log("another daemon listens at %s: stop it, or give this one its own --socket",
			 addr.sun_path);
	else if (err == -ENOTSUP)
		crag_log("cannot give the group of `allow` access to %s: run cragd as a member of "
			 "that group, or name a place that has ACLs with --socket",
			 addr.sun_path);
	else if (err)
		crag_log("cannot listen at %s (%s): %sname another place with --socket",
			 addr.sun_path, strerror(-err), geteuid() ? "run as root, or " : "");
	return err;
}

bool
crag_file_is_lost(const char *path, dev_t device, ino_t inode)
{
	struct stat file;

	if (lstat(path, &file))
		return errno == ENOENT || errno == ENOTDIR;
	return file.st_dev != device || file.st_ino != inode;
}

static bool
has_lost_file(const struct crag_sessions *sessions)
{
	return crag_file_is_lost(sessions->socket_path, sessions->socket_device,
				 sessions->socket_inode);
}

/* Clients that are connected notice nothing. */
void
crag_listener_check(struct crag_device *device)
{
	if (device->failed || !device->sessions->socket_path[0] || !has_lost_file(device->sessions))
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

static int
resume(void *object)
{
	struct crag_sessions *sessions = object;

	return crag_source_resume(sessions->device->loop, &sessions->listener, EPOLLIN);
}

void
crag_listener_carry(struct crag_image *image, struct crag_sessions *sessions)
{
	CRAG_CARRY_FUNCTION(image, on_connection);
	crag_image_then(image, resume, sessions);
}

/* A place that will not do must not end the connections, so the daemon then stays where it was. */
void
crag_listener_inherit(struct crag_device *device)
{
	static _Thread_local char old[CRAG_SOCKET_PATH_MAX];
	char wanted[CRAG_SOCKET_PATH_MAX] = "";

	memcpy(old, device->sessions->socket_path, sizeof(old));
	if (!choose_path(device, wanted) && !strcmp(wanted, old))
		return;
	crag_listener_close(device);
	if (crag_listener_open(device)) {
		crag_listener_close(device);
		if (device->plan.number)
			*strrchr(old, '.') = '\0';
		device->config.socket = old;
		if (crag_listener_open(device))
			crag_device_fail(device, "it has no socket");
	}
	CRAG_NOTIFY(device, socket_restored, device);
}

void
crag_listener_close(struct crag_device *device)
{
	if (device->sessions->socket_path[0] && !has_lost_file(device->sessions))
		unlink(device->sessions->socket_path);
	device->sessions->socket_path[0] = '\0';
	crag_source_close(device->loop, &device->sessions->listener);
}
