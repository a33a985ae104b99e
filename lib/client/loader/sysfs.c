/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/loader/sysfs.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/socket.h"

/* A daemon that is stopped must not hang every program that walks through /sys. */
#define PATIENCE_S 5
#define STEM "crag"
static_assert(CRAG_MAX_DEVICES <= 10, "a device's number is one digit");

/* The first device's tree lists the class. Returns -1 for what is not Crag's. */
static int
device_of(const char *entry)
{
	if (!*entry || *entry == '.')
		return 0;
	if (strncmp(entry, STEM, strlen(STEM)) != 0)
		return -1;

	const char *digit = entry + strlen(STEM);

	if (*digit < '0' || *digit >= '0' + CRAG_MAX_DEVICES || (digit[1] && digit[1] != '/'))
		return -1;
	return *digit - '0';
}

/* Asking also brings the tree up to date, and shows that it is not left from a killed daemon. */
static bool
ask(unsigned int device, const char *entry, struct crag_sysfs_reply *reply)
{
	struct crag_sysfs_request request = {0};
	struct crag_call call = {.op = CRAG_OP_SYSFS,
				 .request = &request,
				 .request_size = sizeof(request),
				 .reply = reply,
				 .reply_size = sizeof(*reply)};
	int sock = crag_socket_connect_within(device, (struct timeval){.tv_sec = PATIENCE_S},
					      call.why);

	if (sock < 0)
		return false;
	snprintf(request.file, sizeof(request.file), "%s", entry);

	int err = crag_socket_call(sock, &call);

	close(sock);
	return !err;
}

static bool
find_in_tree(unsigned int device, const char *entry, struct sysfs_place *place)
{
	char socket[CRAG_SOCKET_PATH_MAX];

	if (crag_socket_path(socket) || crag_socket_of_device(socket, device))
		return false;

	int used = snprintf(place->path, PATH_MAX, "%s" CRAG_SYSFS_SUFFIX "/infiniband/", socket);

	return !access(place->path, F_OK) &&
	       snprintf(place->path + used, PATH_MAX - used, "%s", entry) < PATH_MAX - used;
}

/* For a container that was given only the socket. */
static bool
make_file(const char *text, struct sysfs_place *place)
{
	place->fd = memfd_create("crag-sysfs", MFD_CLOEXEC);
	snprintf(place->path, PATH_MAX, "/proc/thread-self/fd/%d", place->fd);
	return place->fd >= 0 && write(place->fd, text, strlen(text)) > 0 &&
	       !fchmod(place->fd, 0444);
}

const char *
sysfs_enter(const char *path, struct sysfs_place *place)
{
	place->fd = -1;
	if (!strcmp(path, CRAG_NODE))
		return "/dev/null";

	const char *rest = path + strlen(CRAG_SYSFS_CLASS), *entry = rest + strspn(rest, "/");
	int device = *rest && *rest != '/' ? -1 : device_of(entry), saved = errno, cancel;
	struct crag_sysfs_reply reply;

	if (device < 0 || &crag_is_daemon)
		return path;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	if (ask(device, entry, &reply) && ((reply.has_tree && find_in_tree(device, entry, place)) ||
					   (reply.text[0] && make_file(reply.text, place))))
		path = place->path;
	pthread_setcancelstate(cancel, NULL);
	errno = saved;
	return path;
}

void
sysfs_leave(struct sysfs_place *place)
{
	int saved = errno;

	if (place->fd >= 0)
		close(place->fd);
	errno = saved;
}
