/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes a device's interface follow the setting `address`. New addresses come before old ones go,
 * so that routes through a subnet last. The GID table is read only after both, so that a new
 * address takes the index of the one that it replaces.
 */
#include "daemon/reload/private.h"

static_assert(CRAG_MAX_ADDRESSES <= 32, "a proposal has a bit for each address");

static const struct crag_address *
find(const struct crag_config *config, const struct crag_address *address)
{
	for (unsigned int i = 0; i < config->address_count; i++)
		if (config->addresses[i].device == address->device &&
		    crag_gid_equal(&config->addresses[i].gid, &address->gid))
			return &config->addresses[i];
	return NULL;
}

static int
add(struct crag_device *device, const struct crag_address *address)
{
	return crag_net_add_address_unlisted(device->net, &address->gid, address->prefix_length);
}

static void
drop(struct crag_device *device, struct proposal *proposal, const struct crag_address *address)
{
	int err = crag_net_remove_address(device->net, &address->gid, address->prefix_length);
	char text[CRAG_GID_TEXT_MAX];

	if (err && err != -EADDRNOTAVAIL)
		crag_proposal_warn(
			proposal, "cannot take the address %s from %s (%s): delete it with ip",
			crag_gid_format(&address->gid, text), device->name, strerror(-err));
}

void
crag_addresses_prepare(struct crag_device *device, struct proposal *proposal)
{
	const struct crag_config *next = &proposal->next.config;
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < next->address_count; i++) {
		const struct crag_address *address = &next->addresses[i];
		int err = address->device == device->plan.number ? add(device, address) : -EEXIST;

		if (!err) {
			proposal->added[device->plan.number] |= 1u << i;
		} else if (err != -EEXIST) {
			crag_proposal_refuse(
				proposal, address->line,
				"cannot give %s the address %s (%s): remove that setting%s",
				device->name, crag_gid_format(&address->gid, text), strerror(-err),
				crag_gid_is_ipv4(&address->gid) ? "" : ", or switch IPv6 on");
			return;
		}
	}
}

void
crag_addresses_undo(struct crag_device *device, struct proposal *proposal)
{
	for (uint32_t rest = proposal->added[device->plan.number]; rest; rest &= rest - 1)
		drop(device, proposal, &proposal->next.config.addresses[__builtin_ctz(rest)]);
}

void
crag_addresses_commit(struct crag_device *device, struct proposal *proposal)
{
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < device->config.address_count; i++) {
		const struct crag_address *old = &device->config.addresses[i];
		const struct crag_address *new = find(&proposal->next.config, old);

		if (old->device != device->plan.number ||
		    (new &&new->prefix_length == old->prefix_length))
			continue;
		drop(device, proposal, old);

		/* IPv6 cannot have an address with two prefix lengths at once. */
		int err = new ? add(device, new) : 0;

		if (err && err != -EEXIST)
			crag_proposal_warn(
				proposal, "%s has lost the address %s (%s): reload again",
				device->name, crag_gid_format(&new->gid, text), strerror(-err));
	}
}
