/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/config.h"

#include "daemon/base/log.h"

bool
crag_config_fits(const struct crag_config *config, unsigned int devices)
{
	char text[CRAG_GID_TEXT_MAX];

	if (config->interface_count && config->bond) {
		crag_log("bond cannot join %s, which the kernel keeps: make a bond with `ip link`, "
			 "and give that as the port",
			 config->interfaces->name);
		return false;
	}

	unsigned int first_shared = devices - config->interface_count;

	if (config->has_mac && !first_shared) {
		crag_log("crag0 has the MAC of %s, which the kernel keeps: remove the setting mac",
			 config->interfaces->name);
		return false;
	}
	for (unsigned int i = 0; i < config->address_count; i++) {
		const struct crag_address *address = &config->addresses[i];

		if (address->device >= first_shared && address->device < devices) {
			crag_log("crag%u has the addresses of %s, which the kernel keeps: give "
				 "that the "
				 "address %s as you do its others, and remove the setting",
				 address->device,
				 config->interfaces[address->device - first_shared].name,
				 crag_gid_format(&address->gid, text));
			return false;
		}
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
