/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast membership, and the engines' list of the addresses that take datagrams. */
#include <stdlib.h>
#include <unistd.h>

#include "daemon/objects/private.h"

struct crag_member {
	LIST_ENTRY(crag_member) link;
	struct crag_gid group;
	struct crag_held_qp *held;
	uid_t uid;
	/*
	 * The kernel stays in the group while this is open. A group's members are neighbours in the
	 * list: the first has the socket, and the others -1.
	 */
	int joined;
};

int
crag_listeners_publish(struct crag_device *device)
{
	size_t room = CRAG_MAX_GIDS;
	struct crag_member *member;

	LIST_FOREACH(member, &device->objects->members, link)
		room++;

	struct crag_listeners *next = calloc(1, sizeof(*next) + room * sizeof(*next->list));

	if (!next)
		return -ENOMEM;
	for (unsigned int i = 0; i < CRAG_MAX_GIDS; i++) {
		const struct crag_net_gid *own = crag_net_gid(device->net, i);

		if (own)
			next->list[next->count++] =
				(struct crag_listener){own->gid, 0, own->vlan, own->roce_v1};
	}
	next->own = next->count;
	LIST_FOREACH(member, &device->objects->members, link)
		next->list[next->count++] = (struct crag_listener){
			.gid = member->group, .qpn = member->held->qp.entry.number};

	const struct crag_listeners *old = atomic_exchange(&device->shared.listeners, next);

	crag_engines_wait(device->engines);
	free((void *)old);
	return 0;
}

static void
leave(struct crag_member *member)
{
	struct crag_member *next = LIST_NEXT(member, link);

	if (next && next->joined < 0)
		next->joined = member->joined;
	else if (member->joined >= 0)
		close(member->joined);
	LIST_REMOVE(member, link);
	member->held->groups--;
	free(member);
}

struct group_count {
	struct crag_held_qp *held;
	struct crag_gid group;
	struct crag_member *member; /* of this QP in this group */
	struct crag_member *last;   /* of this group */
	unsigned int members;
	unsigned int groups;
	unsigned int other_groups_of_user;
};

static int
count_groups(struct crag_client_request *request, struct group_count *count)
{
	const struct crag_mcast_request *body = request->body;
	struct crag_qp_object *qp = crag_object_find(request, CRAG_KIND_QP, body->qp);
	struct crag_member *member;
	bool counted = false;

	if (!qp)
		return -EINVAL;
	*count = (struct group_count){.held = qp->held};
	memcpy(count->group.raw, body->gid, sizeof(body->gid));
	if (qp->held->qp.type != IBV_QPT_UD || !crag_gid_is_multicast(&count->group))
		return crag_refuse(request, -EINVAL, "multicast needs a UD QP and a multicast GID");
	LIST_FOREACH(member, &request->device->objects->members, link) {
		count->groups += member->joined >= 0;
		counted &= member->joined < 0;
		if (!crag_gid_equal(&member->group, &count->group)) {
			if (!counted && member->uid == request->client->uid) {
				count->other_groups_of_user++;
				counted = true;
			}
			continue;
		}
		count->members++;
		count->last = member;
		if (member->held == qp->held)
			count->member = member;
	}
	return 0;
}

int
crag_on_attach_mcast(struct crag_client_request *request)
{
	struct crag_device *device = request->device;
	struct group_count count;
	int err = count_groups(request, &count);

	if (err || count.member)
		return err;
	if (count.members == CRAG_MAX_MCAST_QPS ||
	    (!count.members && count.groups == CRAG_MAX_MCAST_GROUPS))
		return crag_refuse(request, -ENOMEM,
				   "the limits are %u multicast groups of %u QPs: detach one first",
				   CRAG_MAX_MCAST_GROUPS, CRAG_MAX_MCAST_QPS);
	if (!crag_account_allows(request->client->account, CRAG_QUOTA_GROUPS,
				 count.other_groups_of_user + 1))
		return crag_refuse_for_quota(request);

	struct crag_member *member = malloc(sizeof(*member));

	if (!member)
		return -ENOMEM;
	*member = (struct crag_member){
		.group = count.group,
		.held = count.held,
		.uid = request->client->uid,
		.joined = count.members ? -1 : crag_net_join(device->net, &count.group),
	};
	if (!count.members && member->joined < 0) {
		err = member->joined;
		free(member);
		return crag_refuse(request, err, "the kernel cannot join the group on %s: %s",
				   request->device->name, strerror(-err));
	}
	if (count.last)
		LIST_INSERT_AFTER(count.last, member, link);
	else
		LIST_INSERT_HEAD(&device->objects->members, member, link);
	count.held->groups++;
	err = crag_listeners_publish(device);
	if (err)
		leave(member);
	return err;
}

int
crag_on_detach_mcast(struct crag_client_request *request)
{
	struct group_count count;
	int err = count_groups(request, &count);

	if (err)
		return err;
	if (!count.member)
		return crag_refuse(request, -EINVAL, "the QP is not attached to that group");
	leave(count.member);
	return crag_listeners_publish(request->device);
}

void
crag_multicast_leave_all(struct crag_device *device, struct crag_held_qp *held)
{
	if (!held->groups)
		return;
	for (struct crag_member *member = LIST_FIRST(&device->objects->members), *next; member;
	     member = next) {
		next = LIST_NEXT(member, link);
		if (member->held == held)
			leave(member);
	}
	/* If this fails, the old list names a QP number that is no longer there, which is harmless.
	 */
	crag_listeners_publish(device);
}

static CRAG_LAYOUT(crag_member, CRAG_LINK(crag_member, link), CRAG_LINK(crag_member, held),
		   CRAG_FILE(crag_member, joined));

void
crag_members_carry(struct crag_image *image, struct crag_objects *objects)
{
	CRAG_CARRY_FOREACH(member, image, crag_member, LIST_FIRST(&objects->members), link.le_next)
		;
}
