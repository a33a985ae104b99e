/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

union fd_buffer {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(sizeof(int) * CRAG_MSG_MAX_FDS)];
};

static int
name_socket(const char *folder, char path[CRAG_SOCKET_PATH_MAX])
{
	const char *chosen = secure_getenv("CRAG_SOCKET");
	struct stat ns;

	if (chosen && *chosen) {
		if (strlen(chosen) >= CRAG_SOCKET_PATH_MAX)
			return -ENAMETOOLONG;
		snprintf(path, CRAG_SOCKET_PATH_MAX, "%s", chosen);
		return 0;
	}
	if (stat("/proc/thread-self/ns/net", &ns))
		return -errno;
	snprintf(path, CRAG_SOCKET_PATH_MAX, "%s/net-%ju.sock", folder, (uintmax_t)ns.st_ino);
	return 0;
}

int
crag_socket_of_host(char path[CRAG_SOCKET_PATH_MAX])
{
	return name_socket(CRAG_RUN_DIR, path);
}

/* In a user namespace of their own, all users are root. */
static unsigned long
uid_outside(void)
{
	unsigned long uid = geteuid(), inside, outside, count;
	int fd = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
	char text[256] = "", *rest = text;

	if (fd < 0)
		return uid;
	if (read(fd, text, sizeof(text) - 1) < 0)
		*text = '\0';
	close(fd);
	do {
		inside = strtoul(rest, &rest, 10);
		outside = strtoul(rest, &rest, 10);
		count = strtoul(rest, &rest, 10);
	} while (count && uid - inside >= count);
	return count ? outside + uid - inside : uid;
}

/* Not under $XDG_RUNTIME_DIR, which containers, batch jobs and su do not have. */
int
crag_socket_of_user(char path[CRAG_SOCKET_PATH_MAX])
{
	char folder[32];

	snprintf(folder, sizeof(folder), "/tmp/crag-%lu", uid_outside());
	return name_socket(folder, path);
}

pid_t
crag_socket_own_daemon(const char *path)
{
	char name[CRAG_SOCKET_PATH_MAX + sizeof(CRAG_LOCK_SUFFIX)];
	struct flock lock = {.l_type = F_WRLCK};
	struct stat file;

	snprintf(name, sizeof(name), "%s" CRAG_LOCK_SUFFIX, path);

	int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return -1;

	bool runs = !fstat(fd, &file) && file.st_uid == geteuid() && !(file.st_mode & 077) &&
		    !fcntl(fd, F_GETLK, &lock) && lock.l_type == F_WRLCK;

	close(fd);
	return runs ? lock.l_pid : -1;
}

int
crag_socket_path(char path[CRAG_SOCKET_PATH_MAX])
{
	int err = crag_socket_of_user(path);

	return err || crag_socket_own_daemon(path) >= 0 ? err : crag_socket_of_host(path);
}

int
crag_socket_of_device(char path[CRAG_SOCKET_PATH_MAX], unsigned int device)
{
	size_t length = strlen(path), room = CRAG_SOCKET_PATH_MAX - length;

	return device && snprintf(path + length, room, ".%u", device) >= (int)room ? -ENAMETOOLONG
										   : 0;
}

/*
 * In a user namespace the host's users, root among them, all look like nobody. But only the maker
 * of a container can have mounted a socket into it.
 */
static bool
was_mounted(const char *path, uid_t owner)
{
	struct statx file;

	return !statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_UID, &file) &&
	       (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) && S_ISSOCK(file.stx_mode) &&
	       file.stx_uid == owner;
}

static int
check_owner(int sock, const char *path, char *why)
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size = sizeof(peer);
	struct stat dir;

	if (!getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	    (peer.uid == 0 || peer.uid == geteuid() || was_mounted(path, peer.uid) ||
	     (!stat(CRAG_RUN_DIR, &dir) && peer.uid == dir.st_uid)))
		return 0;
	snprintf(why, CRAG_WHY_MAX,
		 "the daemon at %s belongs to user %u, who must not reach this program's memory: "
		 "run cragd as root, as you, or as the owner of " CRAG_RUN_DIR
		 "; or mount the socket itself into this container",
		 path, peer.uid);
	return -EPERM;
}

static void
explain_connect(int err, const char *path, char *why)
{
	if (err == -ENOENT || err == -ECONNREFUSED)
		snprintf(why, CRAG_WHY_MAX,
			 "no daemon listens at %s: start cragd in this network namespace, or set "
			 "CRAG_SOCKET to its socket; or run `crag up` for one of your own",
			 path);
	else if (err == -EACCES)
		snprintf(why, CRAG_WHY_MAX,
			 "no permission to use %s: join the socket's group, or start cragd with "
			 "--allow all",
			 path);
	else
		snprintf(why, CRAG_WHY_MAX, "cannot connect to %s: %s", path, strerror(-err));
}

int
crag_socket_connect(unsigned int device, char why[CRAG_WHY_MAX])
{
	return crag_socket_connect_within(device, (struct timeval){0}, why);
}

int
crag_socket_connect_within(unsigned int device, struct timeval patience, char why[CRAG_WHY_MAX])
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	int err = crag_socket_path(addr.sun_path) ?: crag_socket_of_device(addr.sun_path, device);

	if (err) {
		snprintf(why, CRAG_WHY_MAX,
			 "cannot name the daemon's socket (%s): mount /proc, or set CRAG_SOCKET to "
			 "a path of at most %d bytes",
			 strerror(-err), CRAG_SOCKET_PATH_MAX - 1);
		return err;
	}

	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (sock < 0 || setsockopt(sock, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    TEMP_FAILURE_RETRY(connect(sock, (struct sockaddr *)&addr, sizeof(addr)))) {
		err = -errno;
		explain_connect(err, addr.sun_path, why);
	} else {
		err = check_owner(sock, addr.sun_path, why);
	}
	if (err && sock >= 0)
		close(sock);
	return err ? err : sock;
}

int
crag_msg_send(int sock, const struct crag_msg *msg, int flags)
{
	struct iovec iov = {(void *)msg, sizeof(msg->header) + msg->header.size};
	struct msghdr hdr = {.msg_iov = &iov, .msg_iovlen = 1};
	union fd_buffer control = {0};

	if (msg->fds.count) {
		size_t size = sizeof(int) * msg->fds.count;

		hdr.msg_control = &control;
		hdr.msg_controllen = CMSG_SPACE(size);
		control.align.cmsg_level = SOL_SOCKET;
		control.align.cmsg_type = SCM_RIGHTS;
		control.align.cmsg_len = CMSG_LEN(size);
		memcpy(control.bytes + CMSG_LEN(0), msg->fds.fd, size);
	}
	return TEMP_FAILURE_RETRY(sendmsg(sock, &hdr, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

/* There is room for every descriptor, since the kernel would close the rest on this thread. */
int
crag_msg_receive_with(int sock, struct crag_msg *msg, int flags,
		      void (*discard)(void *argument, int fd), void *argument)
{
	struct iovec iov = {msg, sizeof(msg->header) + sizeof(msg->body)};
	union {
		struct cmsghdr align;
		char bytes[CMSG_SPACE(sizeof(int) * CRAG_KERNEL_MAX_FDS)];
	} control;
	struct msghdr hdr = {.msg_iov = &iov,
			     .msg_iovlen = 1,
			     .msg_control = &control,
			     .msg_controllen = sizeof(control)};

	memset(msg, 0, sizeof(*msg));

	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(sock, &hdr, flags | MSG_CMSG_CLOEXEC));

	if (size < 0)
		return -errno;

	bool whole = (size_t)size == sizeof(msg->header) + msg->header.size &&
		     !(hdr.msg_flags & MSG_TRUNC);
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(&hdr);
	size_t count = cmsg && cmsg->cmsg_level == SOL_SOCKET && cmsg->cmsg_type == SCM_RIGHTS
			       ? (cmsg->cmsg_len - CMSG_LEN(0)) / sizeof(int)
			       : 0;

	for (size_t i = 0; i < count; i++) {
		int fd;

		memcpy(&fd, control.bytes + CMSG_LEN(i * sizeof(fd)), sizeof(fd));
		if (whole && i < CRAG_MSG_MAX_FDS)
			msg->fds.fd[msg->fds.count++] = fd;
		else
			discard(argument, fd);
	}
	return whole ? 0 : size ? -EBADMSG : -EPIPE;
}

static void
close_here(void *argument, int fd)
{
	(void)argument;
	close(fd);
}

int
crag_msg_receive(int sock, struct crag_msg *msg, int flags)
{
	return crag_msg_receive_with(sock, msg, flags, close_here, NULL);
}

int
crag_socket_call(int sock, struct crag_call *call)
{
	struct crag_msg msg = {
		.header = {.version = CRAG_ABI_VERSION, .op = call->op, .size = call->request_size},
		.fds = call->request_fds,
	};

	if (call->request_size)
		memcpy(msg.body, call->request, call->request_size);

	int err = crag_msg_send(sock, &msg, 0);

	if (!err)
		err = crag_msg_receive(sock, &msg, 0);
	/* A daemon that turns a connection away has said why before it hung up. */
	if ((err == -EPIPE || err == -ECONNRESET) && !crag_msg_receive(sock, &msg, MSG_DONTWAIT))
		err = 0;
	if (err == -EPIPE || err == -ECONNRESET) {
		snprintf(call->why, CRAG_WHY_MAX,
			 "the daemon has gone: start cragd and open the device again");
		return -ENODEV;
	}
	if (err) {
		snprintf(call->why, CRAG_WHY_MAX, "cannot talk to the daemon: %s", strerror(-err));
		return err;
	}

	if (msg.header.status) {
		err = msg.header.status;
		snprintf(call->why, CRAG_WHY_MAX, "%.*s", CRAG_WHY_MAX - 1, (char *)msg.body);
	} else if (msg.fds.count != call->expected_fds) {
		err = -EMFILE;
		snprintf(call->why, CRAG_WHY_MAX,
			 "no room for the daemon's descriptors: raise the limit with ulimit -n");
	}
	if (err) {
		crag_fds_close(&msg.fds);
		return err;
	}
	if (call->reply_size)
		memcpy(call->reply, msg.body, call->reply_size);
	call->reply_fds = msg.fds;
	return 0;
}

void
crag_fds_close(struct crag_fds *fds)
{
	while (fds->count)
		close(fds->fd[--fds->count]);
}
