/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/multicast.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/rdmacm/address.h"
#include "client/rdmacm/event.h"

static int
check(const struct rdma_cm_join_mc_attr_ex *attr)
{
	const uint32_t both = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;

	if (attr->comp_mask & ~both)
		return vb_refuse(-EOPNOTSUPP, "unknown bits in the join's comp_mask: clear them");
	if (attr->comp_mask != both || attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED ||
	    !attr->addr || !rcm_address_size(attr->addr))
		return vb_refuse(-EINVAL, "a join needs an IP address and join_flags: set both, "
					  "and their bits in comp_mask");
	return 0;
}

int
rcm_multicast_join(struct rcm_id *id, const struct rdma_cm_join_mc_attr_ex *attr, void *context)
{
	int err = check(attr);

	if (err)
		return err;

	struct rcm_group *group = calloc(1, sizeof(*group));

	if (!group)
		return -ENOMEM;
	memcpy(&group->address, attr->addr, rcm_address_size(attr->addr));
	group->context = context;
	group->send_only = attr->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
	err = id->provider->join(id, group);
	if (err) {
		free(group);
		return err;
	}
	LIST_INSERT_HEAD(&id->groups, group, link);
	return rcm_event_finish(id);
}

void
rcm_multicast_on_event(struct rcm_id *id, struct rdma_cm_event *event)
{
	struct rcm_group *group = (struct rcm_group *)event->param.ud.private_data;

	event->param.ud.private_data = group->context;
	if (event->event != RDMA_CM_EVENT_MULTICAST_JOIN || !id->rdma.qp || group->send_only)
		return;
	group->gid = event->param.ud.ah_attr.grh.dgid;
	group->lid = event->param.ud.ah_attr.dlid;
	event->status = -ibv_attach_mcast(id->rdma.qp, &group->gid, group->lid);
	group->attached = !event->status;
	if (event->status)
		event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
}

static void
detach(struct rcm_id *id, struct rcm_group *group)
{
	if (group->attached && id->rdma.qp)
		ibv_detach_mcast(id->rdma.qp, &group->gid, group->lid);
	group->attached = false;
}

int
rcm_multicast_leave(struct rcm_id *id, const struct sockaddr *address)
{
	struct rcm_group *group;

	if (!address || !rcm_address_size(address))
		return -EINVAL;
	LIST_FOREACH(group, &id->groups, link)
		if (!memcmp(&group->address, address, rcm_address_size(address)))
			break;
	if (!group)
		return vb_refuse(-EADDRNOTAVAIL, "the id has not joined that multicast group: pass "
						 "the address that it joined with");

	/* An id that has lost its provider has left its groups. */
	int err = id->handle || id->stock ? id->provider->leave(id, group) : 0;

	if (err)
		return err;
	detach(id, group);
	LIST_REMOVE(group, link);
	free(group);
	return 0;
}

void
rcm_multicast_detach_all(struct rcm_id *id)
{
	struct rcm_group *group;

	LIST_FOREACH(group, &id->groups, link)
		detach(id, group);
}

void
rcm_multicast_forget(struct rcm_id *id)
{
	for (struct rcm_group *group = LIST_FIRST(&id->groups), *next; group; group = next) {
		next = LIST_NEXT(group, link);
		free(group);
	}
	LIST_INIT(&id->groups);
}
