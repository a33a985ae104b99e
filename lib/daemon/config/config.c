/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/config.h"

#include "daemon/base/log.h"

bool
crag_config_fits(const struct crag_config *config, unsigned int devices)
{
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < config->address_count; i++) {
		const struct crag_address *address = &config->addresses[i];

		if (address->device >= devices) {
			crag_log("the address %s is for crag%u, and the last device is crag%u: "
				 "correct its dev, or %s",
				 crag_gid_format(&address->gid, text), address->device, devices - 1,
				 config->bond ? "switch bond off" : "add a port");
			return false;
		}
	}
	return true;
}
