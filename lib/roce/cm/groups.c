/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast groups. RoCE has no manager to ask: the GID follows from the address. */
#include <stdlib.h>

#include "roce/cm/private.h"

#define MAX_MEMBERSHIPS (CRAG_MAX_MCAST_GROUPS * CRAG_MAX_MCAST_QPS)
/* What RoCE v1 puts in front of a mapped IPv4 group, to make it a multicast GID. */
#define V1_GROUP_PREFIX 0xff0e

static struct cm_group *
find(const struct crag_cm_id *id, const struct crag_gid *address)
{
	struct cm_group *group;

	LIST_FOREACH(group, &id->groups, link)
		if (crag_gid_equal(&group->address, address))
			break;
	return group;
}

static int
check_join(struct crag_cm_id *id, const struct crag_gid *address)
{
	const struct crag_net_gid *source = &id->path.source;

	if (!cm_is_datagram(id) || !id->has_device)
		return CM_REFUSE(id, -EINVAL,
				 "multicast needs a datagram id that is bound to an address of the "
				 "device, or has resolved one");
	if (!crag_gid_is_multicast(address) ||
	    (!source->roce_v1 && crag_gid_is_ipv4(address) != crag_gid_is_ipv4(&source->gid)))
		return CM_REFUSE(id, -EINVAL,
				 "the group must be a multicast address of the id's version of IP");
	if (find(id, address))
		return CM_REFUSE(id, -EADDRINUSE, "the id has already joined that group");
	if (id->cm->group_count == MAX_MEMBERSHIPS)
		return CM_REFUSE(
			id, -ENOMEM,
			"the device has its limit of multicast memberships: leave a group first");
	return 0;
}

static void
announce(struct crag_cm_id *id, const struct cm_group *group, uint64_t cookie)
{
	struct crag_cm_notice *notice = crag_cm_raise(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
	struct crag_cm_path path = id->path;

	if (!notice)
		return;
	path.destination = group->address;
	if (path.source.roce_v1 && crag_gid_is_ipv4(&path.destination))
		crag_put16(path.destination.raw, V1_GROUP_PREFIX);
	notice->group = group;
	notice->event.group_cookie = cookie;
	notice->event.ud = crag_cm_ah_attr(&path);
	notice->event.param.qpn = CRAG_QPN_MULTICAST;
	notice->event.param.qkey = RDMA_UDP_QKEY;
}

int
crag_cm_join(struct crag_cm_id *id, const union crag_cm_address *given, bool send_only,
	     uint64_t cookie)
{
	struct cm_address address;
	int err;

	if ((err = crag_cm_address_read(id, given, &address)) ||
	    (err = check_join(id, &address.ip)))
		return err;

	struct cm_group *group = malloc(sizeof(*group));

	if (!group)
		return CM_REFUSE(id, -ENOMEM, "the daemon is out of memory");
	group->address = address.ip;
	group->membership =
		send_only ? -1 : CM_HOST(id->cm, join, id->path.source.ifindex, &address.ip);
	if (!send_only && group->membership < 0) {
		err = group->membership;
		free(group);
		return CM_REFUSE(
			id, err,
			"the kernel cannot join the group: raise the daemon's limit of open files");
	}
	LIST_INSERT_HEAD(&id->groups, group, link);
	id->cm->group_count++;
	announce(id, group, cookie);
	return 0;
}

static void
leave(struct crag_cm_id *id, struct cm_group *group)
{
	struct crag_cm_notice *notice;

	TAILQ_FOREACH(notice, &id->notices, of_id)
		if (notice->group == group)
			break;
	if (notice)
		crag_cm_notice_drop(notice);
	if (group->membership >= 0)
		CM_HOST(id->cm, leave, group->membership);
	LIST_REMOVE(group, link);
	id->cm->group_count--;
	free(group);
}

int
crag_cm_leave(struct crag_cm_id *id, const union crag_cm_address *given)
{
	struct cm_address address;
	int err = crag_cm_address_read(id, given, &address);

	if (err)
		return err;

	struct cm_group *group = find(id, &address.ip);

	if (!group)
		return CM_REFUSE(id, -EADDRNOTAVAIL, "the id has not joined that group");
	leave(id, group);
	return 0;
}

void
crag_cm_groups_leave(struct crag_cm_id *id)
{
	for (struct cm_group *group = LIST_FIRST(&id->groups), *next; group; group = next) {
		next = LIST_NEXT(group, link);
		leave(id, group);
	}
}
