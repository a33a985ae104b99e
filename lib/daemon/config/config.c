/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/config.h"

#include <stdio.h>

#define found(misfit, name, ...)                                                                   \
	((misfit)->key = (name), snprintf((misfit)->why, CRAG_WHY_MAX, __VA_ARGS__), true)

bool
crag_config_find_misfit(const struct crag_config *config, unsigned int devices,
			struct crag_misfit *misfit)
{
	unsigned int first_shared = devices - config->interface_count;
	char text[CRAG_GID_TEXT_MAX];

	misfit->address = NULL;
	if (config->interface_count && config->bond)
		return found(misfit, "bond",
			     "bond cannot join %s, which the kernel keeps: make a bond with `ip "
			     "link`, and give that as the port",
			     config->interfaces->name);
	if (config->has_mac && !first_shared)
		return found(
			misfit, "mac",
			"crag0 has the MAC of %s, which the kernel keeps: remove the setting mac",
			config->interfaces->name);
	for (unsigned int i = 0; i < config->address_count; i++) {
		const struct crag_address *address = misfit->address = &config->addresses[i];

		if (address->device >= first_shared && address->device < devices)
			return found(
				misfit, "address",
				"crag%u has the addresses of %s, which the kernel keeps: give that "
				"the address %s as you do its others, and remove the setting",
				address->device,
				config->interfaces[address->device - first_shared].name,
				crag_gid_format(&address->gid, text));
		if (address->device >= devices)
			return found(misfit, "address",
				     "the address %s is for crag%u, and the last device is crag%u: "
				     "correct its dev, or %s",
				     crag_gid_format(&address->gid, text), address->device,
				     devices - 1, config->bond ? "switch bond off" : "add a port");
	}
	return false;
}

bool
crag_config_fits(const struct crag_config *config, unsigned int devices)
{
	struct crag_misfit misfit;

	if (!crag_config_find_misfit(config, devices, &misfit))
		return true;
	crag_log("%s", misfit.why);
	return false;
}
