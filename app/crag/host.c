/* SPDX-License-Identifier: BSD-3-Clause */
#include "host.h"

#include <err.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "echo.h"

static bool
names_one_host(const union crag_cm_address *host)
{
	const struct in6_addr *v6 = &host->v6.sin6_addr;
	in_addr_t v4 = ntohl(host->v4.sin_addr.s_addr);

	if (host->any.sa_family == AF_INET)
		return v4 != INADDR_ANY && v4 != INADDR_BROADCAST && !IN_MULTICAST(v4);
	return !IN6_IS_ADDR_UNSPECIFIED(v6) && !IN6_IS_ADDR_MULTICAST(v6);
}

/* A GID, as programs print it, may be an IPv4 address. */
static void
unmap(union crag_cm_address *host)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET};

	if (host->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&host->v6.sin6_addr))
		return;
	v4.sin_addr.s_addr = host->v6.sin6_addr.s6_addr32[3];
	*host = (union crag_cm_address){.v4 = v4};
}

int
host_look_up(const char *name, int family, union crag_cm_address *host)
{
	const struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_DGRAM};
	char text[INET6_ADDRSTRLEN];
	struct addrinfo *found;
	int err = getaddrinfo(name, NULL, &hints, &found);

	if (err) {
		warnx("cannot find %s (%s): give the address of its RoCE interface", name,
		      gai_strerror(err));
		return EXIT_FAILURE;
	}
	memcpy(host, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	unmap(host);
	address_format(host, text);
	if (!names_one_host(host))
		return usage_error("%s is not the address of one host", text);
	if (host->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&host->v6.sin6_addr) &&
	    !host->v6.sin6_scope_id)
		return usage_error("a link-local address needs its interface, as in %s%%crag0",
				   text);
	return 0;
}
