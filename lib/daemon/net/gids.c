/* SPDX-License-Identifier: BSD-3-Clause */
/* The GID table, which follows the addresses of the device's interfaces. */
#include <errno.h>

#include "daemon/net/private.h"

struct reading {
	const struct crag_net *net;
	bool kept[CRAG_NET_GIDS];
	struct crag_net_gid fresh[CRAG_NET_GIDS];
	unsigned int fresh_count;
};

int
crag_gids_find(const struct crag_net *net, const struct crag_gid *gid, unsigned int ifindex,
	       bool roce_v1)
{
	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = &net->gids[i];

		if (entry->ifindex && (!ifindex || entry->ifindex == ifindex) &&
		    entry->roce_v1 == roce_v1 && crag_gid_equal(&entry->gid, gid))
			return i;
	}
	return -1;
}

static void
note(struct reading *reading, const struct crag_net_gid *entry)
{
	int index = crag_gids_find(reading->net, &entry->gid, entry->ifindex, entry->roce_v1);

	if (index >= 0)
		reading->kept[index] = true;
	else if (reading->fresh_count < CRAG_NET_GIDS)
		reading->fresh[reading->fresh_count++] = *entry;
}

static void
read_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct reading *reading = context;
	const struct interface *interface = crag_links_find(reading->net, header->ifa_index);

	if (!interface || (header->ifa_family != AF_INET && header->ifa_family != AF_INET6) ||
	    (header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)))
		return;

	struct crag_net_gid entry = {.ifindex = interface->ifindex, .vlan = interface->vlan};
	/* Where both are given, IFA_ADDRESS is the peer's. */
	const struct nlattr *address =
		crag_netlink_find(message, sizeof(*header), IFA_LOCAL)
			?: crag_netlink_find(message, sizeof(*header), IFA_ADDRESS);

	if (!crag_netlink_get_gid(address, &entry.gid) || crag_gid_is_multicast(&entry.gid))
		return;
	note(reading, &entry);
	entry.roce_v1 = true;
	if (reading->net->roce_v1)
		note(reading, &entry);
}

static bool
suits_default_index(const struct crag_net_gid *entry)
{
	const struct crag_gid *gid = &entry->gid;
	bool link_local = crag_gid_is_ipv4(gid) ? gid->raw[12] == 169 && gid->raw[13] == 254
						: gid_is_ipv6_link_local(gid);

	return !link_local && !entry->roce_v1;
}

/* An address that finds the table full is tried again whenever another one goes. */
static void
insert(struct crag_net *net, const struct crag_net_gid *entry)
{
	/* IPv4 allows one address twice, with different prefixes. */
	if (crag_gids_find(net, &entry->gid, entry->ifindex, entry->roce_v1) >= 0)
		return;
	for (int i = suits_default_index(entry) ? 0 : 1; i < CRAG_NET_GIDS; i++) {
		if (!net->gids[i].ifindex) {
			net->gids[i] = *entry;
			net->changes |= CRAG_NET_GIDS_CHANGED;
			return;
		}
	}
}

int
crag_gids_read(struct crag_net *net)
{
	struct reading reading = {.net = net};
	struct ifaddrmsg header = {0};

	crag_netlink_begin(&net->netlink, RTM_GETADDR, NLM_F_DUMP, &header, sizeof(header));

	int err = crag_netlink_ask(&net->netlink, read_address, &reading);

	if (err)
		return err;
	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		if (net->gids[i].ifindex && !reading.kept[i]) {
			net->gids[i].ifindex = 0;
			net->changes |= CRAG_NET_GIDS_CHANGED;
		}
	}
	for (unsigned int i = 0; i < reading.fresh_count; i++)
		insert(net, &reading.fresh[i]);
	return 0;
}

const struct crag_net_gid *
crag_net_gid(const struct crag_net *net, unsigned int index)
{
	return index < CRAG_NET_GIDS && net->gids[index].ifindex ? &net->gids[index] : NULL;
}

int
crag_net_add_address(struct crag_net *net, const struct crag_gid *address,
		     unsigned int prefix_length)
{
	bool ipv4 = crag_gid_is_ipv4(address);
	struct ifaddrmsg header = {.ifa_family = gid_family(address),
				   .ifa_prefixlen = prefix_length,
				   .ifa_flags = ipv4 ? 0 : IFA_F_NODAD,
				   .ifa_index = net->link.ifindex};

	if (prefix_length > (ipv4 ? 32 : 128) || crag_gid_is_multicast(address))
		return -EINVAL;
	crag_netlink_put_gid(crag_netlink_begin(&net->netlink, RTM_NEWADDR,
						NLM_F_CREATE | NLM_F_EXCL, &header, sizeof(header)),
			     IFA_LOCAL, address);

	int err = crag_netlink_ask(&net->netlink, NULL, NULL);

	/* If this reading fails, the notification of the new address brings another. */
	if (!err)
		crag_gids_read(net);
	return err;
}
