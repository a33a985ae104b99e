/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libcrag-sysfs.so, which `crag run` and `crag env` preload. UCX reads each GID's RoCE version and
 * interface from sysfs, and not through the verbs. Only root could mount those files, so open(2)
 * answers for them. Every other path goes on to the C library.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "abi/limits.h"
#include "abi/socket.h"

/* A digit stands between the two. */
#define DEVICE "/sys/class/infiniband/crag"
#define GID_ATTRS "/ports/1/gid_attrs/"
_Static_assert(CRAG_MAX_DEVICES <= 10, "a device's number is one digit");

typedef int open_call(const char *path, int flags, ...);

/* The headers rename open, or define it inline, depending on how they are compiled. */
open_call crag_open __asm__("open");
open_call crag_open64 __asm__("open64");
const char *__asan_default_options(void);

static _Atomic(open_call *) next_open;

/* At load, because a signal handler may call open and must not call dlsym. */
__attribute__((constructor)) static void
find_next_open(void)
{
	next_open = (open_call *)dlsym(RTLD_NEXT, "open64");
}

static const char *
after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static bool
query_gid(unsigned int device, const char *number, struct crag_gid_reply *reply)
{
	char *end;
	unsigned long index = strtoul(number, &end, 10);
	struct crag_index_request request = {.index = index};
	struct crag_call call = {.op = CRAG_OP_QUERY_GID,
				 .request = &request,
				 .request_size = sizeof(request),
				 .reply = reply,
				 .reply_size = sizeof(*reply)};

	if (end == number || *end || index >= CRAG_MAX_GIDS)
		return false;

	int sock = crag_socket_connect(device, call.why);
	bool found = sock >= 0 && !crag_socket_call(sock, &call);

	if (sock >= 0)
		close(sock);
	return found;
}

/* Returns NULL if there is no such file. */
static const char *
content(unsigned int device, const char *file, char interface[IF_NAMESIZE])
{
	const char *type = after(file, "types/"), *ndev = after(file, "ndevs/");
	struct crag_gid_reply gid;

	if (type && query_gid(device, type, &gid))
		return gid.type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1";
	if (ndev && query_gid(device, ndev, &gid))
		return if_indextoname(gid.ifindex, interface);
	return NULL;
}

static int
open_attribute(unsigned int device, const char *file, int flags)
{
	char interface[IF_NAMESIZE];
	const char *line = content(device, file, interface);

	if (!line || (flags & O_ACCMODE) != O_RDONLY) {
		errno = line ? EACCES : ENOENT;
		return -1;
	}

	int fd = memfd_create("crag-sysfs", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);

	if (fd >= 0 && (dprintf(fd, "%s\n", line) < 0 || lseek(fd, 0, SEEK_SET))) {
		close(fd);
		return -1;
	}
	return fd;
}

int
crag_open(const char *path, int flags, ...)
{
	const char *digit = path ? after(path, DEVICE) : NULL;
	const char *file =
		digit && *digit >= '0' && *digit <= '9' ? after(digit + 1, GID_ATTRS) : NULL;
	bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
	va_list rest;

	if (file)
		return open_attribute(*digit - '0', file, flags);
	va_start(rest, flags);

	mode_t mode = creates ? va_arg(rest, mode_t) : 0;

	va_end(rest);
	/* Another library's constructor can come before ours. */
	if (!next_open)
		find_next_open();
	return next_open(path, flags, mode);
}

int crag_open64(const char *path, int flags, ...) __attribute__((alias("open")));

/* AddressSanitizer ends a program in which any library is loaded before its own. */
const char *
__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
