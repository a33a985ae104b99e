/* SPDX-License-Identifier: BSD-3-Clause */
/* These take neither the library's lock nor rcm_in_stock, since the calls must come back to it. */
#include "client/rdmacm/rsocket.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rdma/rsocket.h>

#include "client/base/convention.h"
#include "client/base/log.h"
#include "client/base/stock.h"

_Thread_local bool rcm_id_was_asked_for;
static atomic_bool in_use;

/*
 * An rsocket's number is its id's descriptor, and librspreload gives the program another for it.
 * Its select reports the lower of the two, so the rsocket's must lie above the program's. It stays
 * within an fd_set, for rselect.
 */
int
rcm_rsocket_renumber(int fd)
{
	int high = in_use ? fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE / 2) : -1;

	if (high < 0)
		return fd;
	close(fd);
	return high;
}

/* The stock library binds to this one only if the program has not loaded it as a private plug-in.
 */
static void
enter_global_scope(void)
{
	static const char here = 0;
	Dl_info self;

	if (dladdr(&here, &self))
		dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

#define CALL(name, arguments)                                                                      \
	({                                                                                         \
		pthread_once(&entered, enter_global_scope);                                        \
		__auto_type stock = VB_STOCK(name);                                                \
		stock ? stock arguments : (__typeof__(stock arguments))lacking(#name);             \
	})

#define FORWARD(type, name, parameters, arguments)                                                 \
	type name parameters;                                                                      \
	type name parameters                                                                       \
	{                                                                                          \
		return CALL(name, arguments);                                                      \
	}

static pthread_once_t entered = PTHREAD_ONCE_INIT;

static int
lacking(const char *name)
{
	vb_log(VB_LOG_REFUSAL, "the system's librdmacm has no %s: install a newer rdma-core", name);
	return vb_as_minus_one(-EOPNOTSUPP);
}

int
rsocket(int domain, int type, int protocol)
{
	in_use = true;
	rcm_id_was_asked_for = false;

	int fd = CALL(rsocket, (domain, type, protocol)), err = errno;

	if (type == SOCK_STREAM && !rcm_id_was_asked_for && (fd >= 0 || err == ENODEV))
		vb_log(VB_LOG_REFUSAL, "rsockets cannot use Crag's device, because the system's "
				       "librdmacm calls only "
				       "itself: use one that is not linked with -Bsymbolic, and "
				       "link the program to it");
	errno = err;
	return fd;
}

/* The commands that an rsocket knows take a number, or nothing. */
int
rfcntl(int socket, int cmd, ...)
{
	va_list rest;

	va_start(rest, cmd);

	long argument = va_arg(rest, long);

	va_end(rest);
	return CALL(rfcntl, (socket, cmd, argument));
}

/* clang-format off */
FORWARD(int, rbind, (int socket, const struct sockaddr *addr, socklen_t addrlen),
	(socket, addr, addrlen))
FORWARD(int, rlisten, (int socket, int backlog), (socket, backlog))
FORWARD(int, raccept, (int socket, struct sockaddr *addr, socklen_t *addrlen),
	(socket, addr, addrlen))
FORWARD(int, rconnect, (int socket, const struct sockaddr *addr, socklen_t addrlen),
	(socket, addr, addrlen))
FORWARD(int, rshutdown, (int socket, int how), (socket, how))
FORWARD(int, rclose, (int socket), (socket))
FORWARD(ssize_t, rrecv, (int socket, void *buf, size_t len, int flags), (socket, buf, len, flags))
FORWARD(ssize_t, rrecvfrom, (int socket, void *buf, size_t len, int flags,
	struct sockaddr *src_addr, socklen_t *addrlen),
	(socket, buf, len, flags, src_addr, addrlen))
FORWARD(ssize_t, rrecvmsg, (int socket, struct msghdr *msg, int flags), (socket, msg, flags))
FORWARD(ssize_t, rsend, (int socket, const void *buf, size_t len, int flags),
	(socket, buf, len, flags))
FORWARD(ssize_t, rsendto, (int socket, const void *buf, size_t len, int flags,
	const struct sockaddr *dest_addr, socklen_t addrlen),
	(socket, buf, len, flags, dest_addr, addrlen))
FORWARD(ssize_t, rsendmsg, (int socket, const struct msghdr *msg, int flags), (socket, msg, flags))
FORWARD(ssize_t, rread, (int socket, void *buf, size_t count), (socket, buf, count))
FORWARD(ssize_t, rreadv, (int socket, const struct iovec *iov, int iovcnt), (socket, iov, iovcnt))
FORWARD(ssize_t, rwrite, (int socket, const void *buf, size_t count), (socket, buf, count))
FORWARD(ssize_t, rwritev, (int socket, const struct iovec *iov, int iovcnt), (socket, iov, iovcnt))
FORWARD(int, rgetpeername, (int socket, struct sockaddr *addr, socklen_t *addrlen),
	(socket, addr, addrlen))
FORWARD(int, rgetsockname, (int socket, struct sockaddr *addr, socklen_t *addrlen),
	(socket, addr, addrlen))
FORWARD(int, rsetsockopt, (int socket, int level, int optname, const void *optval,
	socklen_t optlen),
	(socket, level, optname, optval, optlen))
FORWARD(int, rgetsockopt, (int socket, int level, int optname, void *optval,
	socklen_t *optlen),
	(socket, level, optname, optval, optlen))
FORWARD(off_t, riomap, (int socket, void *buf, size_t len, int prot, int flags,
	off_t offset),
	(socket, buf, len, prot, flags, offset))
FORWARD(int, riounmap, (int socket, void *buf, size_t len), (socket, buf, len))
FORWARD(size_t, riowrite, (int socket, const void *buf, size_t count, off_t offset,
	int flags),
	(socket, buf, count, offset, flags))
FORWARD(int, rpoll, (struct pollfd *fds, nfds_t nfds, int timeout), (fds, nfds, timeout))
FORWARD(int, rselect, (int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
	struct timeval *timeout),
	(nfds, readfds, writefds, exceptfds, timeout))
FORWARD(int, repoll_create, (int flags), (flags))
FORWARD(int, repoll_ctl, (int epfd, int op, int fd, struct epoll_event *event),
	(epfd, op, fd, event))
FORWARD(int, repoll_wait, (int epfd, struct epoll_event *events, int maxevents,
	int timeout),
	(epfd, events, maxevents, timeout))
/* clang-format on */
