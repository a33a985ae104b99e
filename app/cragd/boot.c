/* SPDX-License-Identifier: BSD-3-Clause */
#include "boot.h"

#include <ifaddrs.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "kernel/interface.h"

#define PAUSE_US 100000
/* A third of the time that systemd allows for a start. */
#define TRIES (30000000 / PAUSE_US)

static bool
is_set_up(const char *name)
{
	struct ifaddrs *all = NULL;
	bool found = crag_interface_has_children(name) && crag_interface_is_running(name);

	getifaddrs(&all);
	for (const struct ifaddrs *entry = all; entry && !found; entry = entry->ifa_next)
		found = !strcmp(entry->ifa_name, name) && crag_interface_is_usable(entry);
	freeifaddrs(all);
	return found;
}

void
boot_await_interfaces(const struct crag_config *config)
{
	int tries = getenv("NOTIFY_SOCKET") ? TRIES : 0;

	for (unsigned int i = 0; i < config->interface_count; i++) {
		const char *name = config->interfaces[i].name;

		if (tries && !is_set_up(name))
			crag_log("waiting for %s to be up and to have an address", name);
		for (; tries && !is_set_up(name); tries--)
			usleep(PAUSE_US);
	}
}
