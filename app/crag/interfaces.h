/* SPDX-License-Identifier: BSD-3-Clause */
/* The interfaces of this network namespace, as an ordinary user sees them. Main thread only. */
#pragma once

#include <net/if.h>
#include <stdbool.h>

/* Reads a line of /proc/net/route or ipv6_route. */
bool route_is_default(const char *line, char interface[IF_NAMESIZE]);

/*
 * The only one that has an address, or the default route's, or else the loopback. Returns false,
 * and says why, if there is no such choice.
 */
bool interface_choose(char name[IF_NAMESIZE]);
