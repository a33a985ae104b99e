/* SPDX-License-Identifier: BSD-3-Clause */
/* There are no rsockets, so every descriptor that a program polls is an ordinary one. */
#include <rdma/rsocket.h>

#include "client/base/convention.h"
#include "client/base/log.h"

int
rpoll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	return poll(fds, nfds, timeout);
}

int
rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
	return select(nfds, readfds, writefds, exceptfds, timeout);
}

static int
lacking(const char *name)
{
	vb_log(VB_LOG_REFUSAL, "%s: Crag has no rsockets: use TCP on the same address", name);
	return vb_as_minus_one(-EOPNOTSUPP);
}

#define LACKING(type, name, ...)                                                                   \
	type name(__VA_ARGS__)                                                                     \
	{                                                                                          \
		return lacking(#name);                                                             \
	}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
LACKING(int, rsocket, int domain, int type, int protocol)
LACKING(int, rbind, int socket, const struct sockaddr *addr, socklen_t addrlen)
LACKING(int, rlisten, int socket, int backlog)
LACKING(int, raccept, int socket, struct sockaddr *addr, socklen_t *addrlen)
LACKING(int, rconnect, int socket, const struct sockaddr *addr, socklen_t addrlen)
LACKING(int, rshutdown, int socket, int how)
LACKING(int, rclose, int socket)
LACKING(ssize_t, rrecv, int socket, void *buf, size_t len, int flags)
LACKING(ssize_t, rrecvfrom, int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
	socklen_t *addrlen)
LACKING(ssize_t, rrecvmsg, int socket, struct msghdr *msg, int flags)
LACKING(ssize_t, rsend, int socket, const void *buf, size_t len, int flags)
LACKING(ssize_t, rsendto, int socket, const void *buf, size_t len, int flags,
	const struct sockaddr *dest_addr, socklen_t addrlen)
LACKING(ssize_t, rsendmsg, int socket, const struct msghdr *msg, int flags)
LACKING(ssize_t, rread, int socket, void *buf, size_t count)
LACKING(ssize_t, rreadv, int socket, const struct iovec *iov, int iovcnt)
LACKING(ssize_t, rwrite, int socket, const void *buf, size_t count)
LACKING(ssize_t, rwritev, int socket, const struct iovec *iov, int iovcnt)
LACKING(int, rgetpeername, int socket, struct sockaddr *addr, socklen_t *addrlen)
LACKING(int, rgetsockname, int socket, struct sockaddr *addr, socklen_t *addrlen)
LACKING(int, rsetsockopt, int socket, int level, int optname, const void *optval, socklen_t optlen)
LACKING(int, rgetsockopt, int socket, int level, int optname, void *optval, socklen_t *optlen)
LACKING(int, rfcntl, int socket, int cmd, ...)
LACKING(off_t, riomap, int socket, void *buf, size_t len, int prot, int flags, off_t offset)
LACKING(int, riounmap, int socket, void *buf, size_t len)
LACKING(size_t, riowrite, int socket, const void *buf, size_t count, off_t offset, int flags)
/* NOLINTEND(misc-unused-parameters) */
