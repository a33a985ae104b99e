/* SPDX-License-Identifier: BSD-3-Clause */
/* The GID table, which follows the addresses of the device's interfaces. */
#include <errno.h>
#include <linux/ip.h>

#include "daemon/net/private.h"

/*
 * Recipes for hardware NICs name index 3, and some programs take the last entry in use. These two
 * only repeat a routable address that has an entry of its own.
 */
#define RECIPE_INDEX 3
#define LAST_INDEX (CRAG_NET_GIDS - 1)

struct reading {
	struct crag_net *net;
	bool kept[CRAG_NET_GIDS];
	struct addresses fresh;
};

static bool
is_alias(int index)
{
	return index == RECIPE_INDEX || index == LAST_INDEX;
}

int
crag_gids_find(const struct crag_net *net, const struct crag_gid *gid, unsigned int ifindex,
	       bool roce_v1)
{
	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = &net->gids[i];

		if (!is_alias(i) && entry->ifindex && (!ifindex || entry->ifindex == ifindex) &&
		    entry->roce_v1 == roce_v1 && crag_gid_equal(&entry->gid, gid))
			return i;
	}
	return -1;
}

static void
note_version(struct reading *reading, const struct crag_net_gid *entry)
{
	int index = crag_gids_find(reading->net, &entry->gid, entry->ifindex, entry->roce_v1);

	if (index < 0 && reading->fresh.count < CRAG_NET_GIDS)
		reading->fresh.list[reading->fresh.count++] = *entry;
	if (index < 0 || reading->kept[index])
		return;
	reading->kept[index] = true;
	if (memcmp(reading->net->gids[index].mac, entry->mac, sizeof(entry->mac)) != 0)
		reading->net->changes |= CRAG_NET_LINK_CHANGED;
	reading->net->gids[index] = *entry;
}

static void
note(struct reading *reading, struct crag_net_gid entry)
{
	note_version(reading, &entry);
	entry.roce_v1 = true;
	if (reading->net->roce_v1)
		note_version(reading, &entry);
}

bool
crag_gid_read_address(const struct nlmsghdr *message, struct crag_net_gid *entry)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	/* Where both are given, IFA_ADDRESS is the peer's. */
	const struct nlattr *address =
		crag_netlink_find(message, sizeof(*header), IFA_LOCAL)
			?: crag_netlink_find(message, sizeof(*header), IFA_ADDRESS);

	entry->prefix_length = header->ifa_prefixlen;
	return (header->ifa_family == AF_INET || header->ifa_family == AF_INET6) &&
	       !(header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) &&
	       crag_netlink_get_gid(address, &entry->gid) && !crag_gid_is_multicast(&entry->gid);
}

static void
read_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct reading *reading = context;
	const struct interface *interface = crag_links_find(reading->net, header->ifa_index);

	if (!interface)
		return;

	struct crag_net_gid entry = {.ifindex = interface->ifindex, .vlan = interface->vlan};

	memcpy(entry.mac, interface->mac, sizeof(entry.mac));
	if (crag_gid_read_address(message, &entry))
		note(reading, entry);
}

static bool
belongs_to_host(const struct reading *reading, const struct crag_gid *gid)
{
	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *old = &reading->net->gids[i];
		const struct crag_net_gid *fresh = &reading->fresh.list[i];

		if ((reading->kept[i] && !old->in_pod && crag_gid_equal(&old->gid, gid)) ||
		    (fresh->ifindex && !fresh->in_pod && crag_gid_equal(&fresh->gid, gid)))
			return true;
	}
	return false;
}

/* After the host's addresses, none of which a pod may have too. */
static void
note_pod(struct reading *reading, const struct pod *pod)
{
	for (unsigned int i = 0; i < pod->count; i++)
		if (crag_links_find(reading->net, pod->addresses[i].ifindex) &&
		    !belongs_to_host(reading, &pod->addresses[i].gid))
			note(reading, pod->addresses[i]);
}

/* A pod's address is no default for the host's programs. */
static bool
suits_default_index(const struct crag_net_gid *entry)
{
	const struct crag_gid *gid = &entry->gid;
	bool link_local = crag_gid_is_ipv4(gid) ? gid->raw[12] == 169 && gid->raw[13] == 254
						: gid_is_ipv6_link_local(gid);

	return entry->ifindex && !link_local && !entry->roce_v1 && !entry->in_pod;
}

/* An address that finds the table full is tried again whenever another one goes. */
static void
insert(struct crag_net *net, const struct crag_net_gid *entry)
{
	/* IPv4 allows one address twice, with different prefixes. */
	if (crag_gids_find(net, &entry->gid, entry->ifindex, entry->roce_v1) >= 0)
		return;
	for (int i = suits_default_index(entry) ? 0 : 1; i < CRAG_NET_GIDS; i++) {
		if (!is_alias(i) && !net->gids[i].ifindex) {
			net->gids[i] = *entry;
			net->changes |= CRAG_NET_GIDS_CHANGED;
			return;
		}
	}
}

/* The present one while it lasts, unless it is IPv6 and there is IPv4. NULL if there is none. */
static const struct crag_net_gid *
choose_aliased(const struct crag_net *net)
{
	const struct crag_net_gid *present = &net->gids[RECIPE_INDEX];
	int index =
		present->ifindex ? crag_gids_find(net, &present->gid, present->ifindex, false) : -1;
	const struct crag_net_gid *best = index < 0 ? NULL : &net->gids[index];

	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *entry = &net->gids[i];

		if (!is_alias(i) && suits_default_index(entry) &&
		    (!best || (crag_gid_is_ipv4(&entry->gid) && !crag_gid_is_ipv4(&best->gid))))
			best = entry;
	}
	return best;
}

/* They change only together with another entry, which has been reported. */
static void
update_aliases(struct crag_net *net)
{
	const struct crag_net_gid *aliased = choose_aliased(net);
	int last = LAST_INDEX;

	net->gids[RECIPE_INDEX] = aliased ? *aliased : (struct crag_net_gid){0};
	while (last && !net->gids[last].ifindex)
		last--;
	if (last == LAST_INDEX || !suits_default_index(&net->gids[last]))
		net->gids[LAST_INDEX] = net->gids[RECIPE_INDEX];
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
	for (unsigned int i = 0; i < net->pods.count; i++)
		note_pod(&reading, &net->pods.list[i]);
	for (int i = 0; i < CRAG_NET_GIDS; i++) {
		if (!is_alias(i) && net->gids[i].ifindex && !reading.kept[i]) {
			net->gids[i].ifindex = 0;
			net->changes |= CRAG_NET_GIDS_CHANGED;
		}
	}
	for (unsigned int i = 0; i < reading.fresh.count; i++)
		insert(net, &reading.fresh.list[i]);
	update_aliases(net);
	return 0;
}

const struct crag_net_gid *
crag_net_gid(const struct crag_net *net, unsigned int index)
{
	return index < CRAG_NET_GIDS && net->gids[index].ifindex ? &net->gids[index] : NULL;
}

static int
change_address(struct crag_net *net, uint16_t type, uint16_t flags, const struct crag_gid *address,
	       unsigned int prefix_length)
{
	bool ipv4 = crag_gid_is_ipv4(address);
	struct ifaddrmsg header = {.ifa_family = gid_family(address),
				   .ifa_prefixlen = prefix_length,
				   .ifa_flags = ipv4 ? 0 : IFA_F_NODAD,
				   .ifa_index = net->link.ifindex};

	if (prefix_length > (ipv4 ? 32 : 128) || crag_gid_is_multicast(address))
		return -EINVAL;

	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, type, flags, &header, sizeof(header));

	crag_netlink_put_gid(request, IFA_LOCAL, address);
	/* Without this, IPv4 deletes the address whatever its prefix length. */
	crag_netlink_put_gid(request, IFA_ADDRESS, address);
	return crag_netlink_ask(&net->netlink, NULL, NULL);
}

int
crag_net_add_address_unlisted(struct crag_net *net, const struct crag_gid *address,
			      unsigned int prefix_length)
{
	return change_address(net, RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, address, prefix_length);
}

int
crag_net_add_address(struct crag_net *net, const struct crag_gid *address,
		     unsigned int prefix_length)
{
	int err = crag_net_add_address_unlisted(net, address, prefix_length);

	/* If this reading fails, the notification of the new address brings another. */
	if (!err)
		crag_gids_read(net);
	return err;
}

/* By netlink, since the daemon's unit makes /proc/sys read-only. */
static int
promote_secondaries(struct crag_net *net)
{
	struct ifinfomsg header = {.ifi_index = (int)net->link.ifindex};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, RTM_SETLINK, 0, &header, sizeof(header));
	struct nlattr *families = mnl_attr_nest_start(request, IFLA_AF_SPEC);
	struct nlattr *ipv4 = mnl_attr_nest_start(request, AF_INET);
	struct nlattr *settings = mnl_attr_nest_start(request, IFLA_INET_CONF);

	mnl_attr_put_u32(request, IPV4_DEVCONF_PROMOTE_SECONDARIES, 1);
	mnl_attr_nest_end(request, settings);
	mnl_attr_nest_end(request, ipv4);
	mnl_attr_nest_end(request, families);
	return crag_netlink_ask(&net->netlink, NULL, NULL);
}

int
crag_net_remove_address(struct crag_net *net, const struct crag_gid *address,
			unsigned int prefix_length)
{
	int err = crag_gid_is_ipv4(address) ? promote_secondaries(net) : 0;

	return err ?: change_address(net, RTM_DELADDR, 0, address, prefix_length);
}
