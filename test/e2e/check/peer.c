/* SPDX-License-Identifier: BSD-3-Clause */
/* The TCP connection between the two sides, which have the same byte order. */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check/check.h"

static const int on = 1;
static int peer = -1;

static int
accept_client(void)
{
	struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(options.tcp_port)};
	int listener = socket(AF_INET6, SOCK_STREAM, 0);

	must(listener < 0 ? errno : 0, "socket");
	must(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "setsockopt");
	must(bind(listener, (struct sockaddr *)&any, sizeof(any)), "bind");
	must(listen(listener, 1), "listen");

	int fd = accept(listener, NULL, NULL);

	must(fd < 0 ? errno : 0, "accept");
	close(listener);
	return fd;
}

/* Keeps trying while nobody listens, so that the sides may start in either order. */
static int
connect_to_server(void)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *server;
	char port[16];

	snprintf(port, sizeof(port), "%u", options.tcp_port);

	int error = getaddrinfo(options.server, port, &hints, &server);

	if (error)
		fail("%s: %s", options.server, gai_strerror(error));
	for (;;) {
		int fd = socket(server->ai_family, SOCK_STREAM, 0);

		if (fd < 0)
			fail("socket: %s", strerror(errno));
		if (!connect(fd, server->ai_addr, server->ai_addrlen)) {
			freeaddrinfo(server);
			return fd;
		}
		must(errno == ECONNREFUSED ? 0 : errno, "connect");
		close(fd);
		usleep(10000);
	}
}

void
peer_meet(void)
{
	struct plan theirs;

	peer = options.server ? connect_to_server() : accept_client();
	must(setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "setsockopt");
	peer_exchange(&options.plan, sizeof(options.plan), &theirs, sizeof(theirs));
	if (memcmp(&options.plan, &theirs, sizeof(theirs)) != 0)
		fail("the peer has another plan: give both sides the same shared options");
}

/* Both sides send first, which is safe because no message outgrows a socket's buffer. */
void
peer_exchange(const void *mine, size_t my_size, void *theirs, size_t their_size)
{
	if (send(peer, mine, my_size, MSG_NOSIGNAL) != (ssize_t)my_size)
		fail("the peer has gone");
	for (size_t done = 0; done < their_size;) {
		ssize_t count = recv(peer, (char *)theirs + done, their_size - done, 0);

		if (count <= 0)
			fail("the peer has gone");
		done += count;
	}
}

void
peer_barrier(void)
{
	char mine = 0, theirs;

	peer_exchange(&mine, 1, &theirs, 1);
}

bool
peer_watch(int fd, int milliseconds)
{
	struct pollfd fds[] = {{.fd = fd, .events = POLLIN}, {.fd = peer, .events = POLLRDHUP}};

	while (poll(fds, COUNT(fds), milliseconds) < 0)
		must(errno == EINTR ? 0 : errno, "poll");
	if (!fds[0].revents && fds[1].revents)
		fail("the peer has gone");
	return fds[0].revents;
}
