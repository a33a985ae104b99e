/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's share of a reload. */
#include "daemon/reload/private.h"

static bool
changes_access(const struct crag_device *device, const struct proposal *proposal)
{
	return device->config.socket_mode != proposal->next.config.socket_mode ||
	       device->config.socket_group != proposal->next.config.socket_group;
}

static void
prepare_access(struct crag_device *device, struct proposal *proposal)
{
	int err = crag_listener_admit(device->sessions, &proposal->next.config);

	if (err)
		crag_proposal_refuse(
			proposal, 0, "cannot apply allow to %s (%s): %s",
			device->sessions->socket_path, strerror(-err),
			err == -ENOTSUP
				? "a new group needs ACLs there, or `systemctl restart cragd`"
				: "reload again");
}

void
crag_reload_prepare(struct crag_device *device, struct proposal *proposal)
{
	if (changes_access(device, proposal))
		prepare_access(device, proposal);
	if (proposal->outcome.refused)
		return;
	/* Until every device has agreed, the new addresses should raise no event. */
	crag_source_want(device->loop, &device->net_events, 0);
	crag_addresses_prepare(device, proposal);
}

static void
follow_interface(struct crag_device *device)
{
	crag_source_want(device->loop, &device->net_events, EPOLLIN);
	crag_link_catch_up(device);
}

void
crag_reload_undo(struct crag_device *device, struct proposal *proposal)
{
	if (changes_access(device, proposal) &&
	    crag_listener_admit(device->sessions, &device->config))
		crag_proposal_warn(proposal,
				   "%s may now admit only the daemon's user: delete it, and the "
				   "daemon will create it again",
				   device->sessions->socket_path);
	crag_addresses_undo(device, proposal);
	follow_interface(device);
}

void
crag_reload_commit(struct crag_device *device, struct proposal *proposal)
{
	struct crag_account *account;

	crag_addresses_commit(device, proposal);
	for (const struct setting *setting = setting_table; setting->name; setting++)
		setting_copy(setting, &device->config, &proposal->next.config);
	LIST_FOREACH(account, &device->sessions->accounts, link)
		crag_account_set_limits(account, &device->config.quotas, device->plan.devices);
	crag_reload_engines(device);
	follow_interface(device);
}
