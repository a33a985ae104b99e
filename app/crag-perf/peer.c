/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/log.h"

#define PATIENCE_SECONDS 10

static void
set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* A host that vanishes is noticed even while this end only waits. */
static int
tune(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PATIENCE_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PATIENCE_SECONDS / 2);
	return fd;
}

int
perf_peer_listen(uint16_t port)
{
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
	int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool has_v6 = fd >= 0;

	if (has_v6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	else
		fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (fd >= 0 && !(has_v6 ? bind(fd, &v6, sizeof(v6)) : bind(fd, &v4, sizeof(v4))) &&
	    !listen(fd, 1))
		return fd;
	crag_log("cannot listen on TCP port %u (%s): choose another with --tcp-port", port,
		 strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

int
perf_peer_accept(int listener)
{
	int fd;

	do
		fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	while (fd < 0 && (errno == EINTR || errno == ECONNABORTED));
	if (fd >= 0)
		return tune(fd);
	crag_log("cannot accept a client: %s", strerror(errno));
	return -1;
}

int
perf_peer_connect(const char *address, uint16_t port)
{
	struct addrinfo *found;
	char service[8];
	int fd = -1;

	snprintf(service, sizeof(service), "%u", port);

	int err = getaddrinfo(address, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
			      &found);

	if (err) {
		crag_log(
			"cannot find \"%s\" (%s): give --client the address of the server's device",
			address, gai_strerror(err));
		return -1;
	}
	for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
		fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		set_option(fd, IPPROTO_TCP, TCP_SYNCNT, 3);
		err = fd < 0 || connect(fd, each->ai_addr, each->ai_addrlen) ? errno : 0;
		if (err && fd >= 0) {
			close(fd);
			fd = -1;
		}
	}
	freeaddrinfo(found);
	if (fd >= 0)
		return tune(fd);
	crag_log("cannot reach %s on TCP port %u (%s): start crag-perf --server there, and check "
		 "that ping reaches it",
		 address, port, strerror(err));
	return -1;
}

bool
perf_peer_greet(const struct perf_peer *peer)
{
	struct {
		char name[28];
		uint32_t byte_order;
	} mine = {"crag-perf " CRAG_VERSION, 1}, theirs;
	struct timeval limit = {.tv_sec = PATIENCE_SECONDS};

	setsockopt(peer->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));

	bool heard = perf_peer_send(peer, &mine, sizeof(mine)) &&
		     perf_peer_receive(peer, &theirs, sizeof(theirs));

	setsockopt(peer->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(limit));
	if (heard && !memcmp(&mine, &theirs, sizeof(mine)))
		return true;
	crag_log("the other end is busy, or is not crag-perf " CRAG_VERSION
		 ": run that version at both ends, one client at a time");
	return false;
}

bool
perf_peer_address(const struct perf_peer *peer, struct crag_gid *gid)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} own = {0};

	getsockname(peer->fd, &own.any, &(socklen_t){sizeof(own)});
	if (own.any.sa_family == AF_INET)
		*gid = crag_gid_from_ipv4(&own.v4.sin_addr);
	else
		memcpy(gid, &own.v6.sin6_addr, sizeof(*gid));
	return own.any.sa_family == AF_INET || own.any.sa_family == AF_INET6;
}

bool
perf_peer_send(const struct perf_peer *peer, const void *bytes, size_t size)
{
	for (ssize_t sent; size; size -= sent, bytes = (const char *)bytes + sent)
		if ((sent = TEMP_FAILURE_RETRY(send(peer->fd, bytes, size, MSG_NOSIGNAL))) < 0)
			return false;
	return true;
}

bool
perf_peer_receive(const struct perf_peer *peer, void *bytes, size_t size)
{
	for (ssize_t got; size; size -= got, bytes = (char *)bytes + got)
		if ((got = TEMP_FAILURE_RETRY(recv(peer->fd, bytes, size, 0))) <= 0)
			return false;
	return true;
}

bool
perf_peer_swap(const struct perf_peer *peer, const void *mine, void *theirs, size_t size)
{
	/* In turn, since the bytes may be more than the sockets hold. */
	if (peer->leads ? perf_peer_send(peer, mine, size) && perf_peer_receive(peer, theirs, size)
			: perf_peer_receive(peer, theirs, size) && perf_peer_send(peer, mine, size))
		return true;
	crag_log("the other end has disconnected: see its output for the reason");
	return false;
}

bool
perf_peer_meet(const struct perf_peer *peer)
{
	char token = 0;

	return perf_peer_swap(peer, &token, &token, 1);
}
