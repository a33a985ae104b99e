/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/base/route.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROCE_PORT 4791

/* Connecting a UDP socket sends nothing. */
bool
vb_route_source(const struct sockaddr *destination, struct sockaddr_storage *source)
{
	bool ipv4 = destination->sa_family == AF_INET;
	socklen_t size = ipv4 ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
	/* Both families have the port in the same place. */
	in_port_t *port = &((struct sockaddr_in *)source)->sin_port;

	if (!ipv4 && destination->sa_family != AF_INET6)
		return false;
	memcpy(source, destination, size);
	*port = htons(ROCE_PORT);

	/* Under librspreload, socket() would make an rsocket. */
	int fd = (int)syscall(SYS_socket, destination->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;

	bool found = !connect(fd, (struct sockaddr *)source, size) &&
		     !getsockname(fd, (struct sockaddr *)source, &size);

	close(fd);
	*port = 0;
	return found;
}
