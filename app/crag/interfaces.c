/* SPDX-License-Identifier: BSD-3-Clause */
#include "interfaces.h"

#include <err.h>
#include <ifaddrs.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/interface.h"

bool
route_is_default(const char *line, char interface[IF_NAMESIZE])
{
	char mask[9], flags[9];

	if (sscanf(line, "%*32[0] 00 %*s %*s %*s %*s %*s %*s %8s %15s", flags, interface) == 2)
		return !(strtoul(flags, NULL, 16) & RTF_REJECT);
	return sscanf(line, "%15s%*[\t]00000000 %*s %*s %*s %*s %*s %8s", interface, mask) == 2 &&
	       !strcmp(mask, "00000000");
}

/* The kernel lists the route that it prefers first. */
static bool
find_default_route(const char *table, char name[IF_NAMESIZE])
{
	FILE *file = fopen(table, "re");
	char line[256];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = route_is_default(line, name);
	if (file)
		fclose(file);
	return found;
}

bool
interface_choose(char name[IF_NAMESIZE])
{
	char first[IF_NAMESIZE] = "", other[IF_NAMESIZE] = "", loopback[IF_NAMESIZE] = "";
	struct ifaddrs *all;

	if (getifaddrs(&all))
		err(EXIT_FAILURE, "name an interface, since they cannot be listed");
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		/* An address may have a label, as in eth0:1. */
		snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(entry->ifa_name, ":"),
			 entry->ifa_name);
		if (crag_interface_is_usable(entry) && strcmp(name, first) != 0)
			memcpy(entry->ifa_flags & IFF_LOOPBACK ? loopback
			       : *first			       ? other
							       : first,
			       name, IF_NAMESIZE);
	}
	freeifaddrs(all);
	if (!*other) {
		memcpy(name, *first ? first : loopback, IF_NAMESIZE);
		if (!*name)
			warnx("no interface is up and has an address: run `ip link set lo up`");
		return *name;
	}
	if (find_default_route("/proc/net/route", name) ||
	    find_default_route("/proc/net/ipv6_route", name))
		return true;
	warnx("both %s and %s have addresses, and there is no default route: name one, as in `crag "
	      "up %s`",
	      first, other, first);
	return false;
}
