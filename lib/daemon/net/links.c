/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's interfaces: the tap, and the VLAN interfaces on it. */
#include <net/if.h>

#include "daemon/net/private.h"
#include "roce/wire/headers.h"

struct reading {
	struct crag_net_link link;
	struct interfaces interfaces;
};

static const struct nlattr *
attribute(const struct nlmsghdr *message, uint16_t type)
{
	return crag_netlink_find(message, sizeof(struct ifinfomsg), type);
}

/* The ID if the message describes an 802.1Q interface on `tap`, else CRAG_NO_VLAN. */
static uint16_t
vlan_on(const struct nlmsghdr *message, unsigned int tap)
{
	const struct nlattr *info = attribute(message, IFLA_LINKINFO);
	const struct nlattr *data = crag_netlink_find_nested(info, IFLA_INFO_DATA);
	uint16_t id = CRAG_NO_VLAN, protocol = htobe16(CRAG_ETHERTYPE_VLAN);
	char kind[sizeof("vlan")] = "";
	uint32_t parent = 0;

	crag_netlink_get(attribute(message, IFLA_LINK), &parent, sizeof(parent));
	crag_netlink_get(crag_netlink_find_nested(info, IFLA_INFO_KIND), kind, sizeof(kind));
	/* A parent in another namespace may have the tap's index by chance. */
	if (parent != tap || attribute(message, IFLA_LINK_NETNSID) || strcmp(kind, "vlan") != 0)
		return CRAG_NO_VLAN;
	crag_netlink_get(crag_netlink_find_nested(data, IFLA_VLAN_ID), &id, sizeof(id));
	crag_netlink_get(crag_netlink_find_nested(data, IFLA_VLAN_PROTOCOL), &protocol,
			 sizeof(protocol));
	return protocol == htobe16(CRAG_ETHERTYPE_VLAN) ? id : CRAG_NO_VLAN;
}

static void
read_link(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	struct reading *reading = context;
	struct crag_net_link *link = &reading->link;
	struct interface found = {header->ifi_index, vlan_on(message, link->ifindex),
				  header->ifi_flags & IFF_UP};

	if (found.ifindex == link->ifindex) {
		link->up = found.up;
		crag_netlink_get(attribute(message, IFLA_MTU), &link->mtu, sizeof(link->mtu));
		crag_netlink_get(attribute(message, IFLA_ADDRESS), link->mac, sizeof(link->mac));
	} else if (found.vlan == CRAG_NO_VLAN) {
		return;
	}
	if (reading->interfaces.count < MAX_INTERFACES)
		reading->interfaces.list[reading->interfaces.count++] = found;
}

int
crag_links_read(struct crag_net *net)
{
	struct reading reading = {.link = net->link};
	struct ifinfomsg header = {0};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, RTM_GETLINK, NLM_F_DUMP, &header, sizeof(header));

	/* A tap that was deleted is not in the dump. */
	reading.link.up = false;
	mnl_attr_put_u32(request, IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);

	int err = crag_netlink_ask(&net->netlink, read_link, &reading);

	if (err)
		return err;
	if (reading.link.up != net->link.up || reading.link.mtu != net->link.mtu ||
	    memcmp(reading.link.mac, net->link.mac, sizeof(net->link.mac)) != 0)
		net->changes |= CRAG_NET_LINK_CHANGED;
	net->link = reading.link;
	net->interfaces = reading.interfaces;
	return 0;
}

bool
crag_links_concern(const struct crag_net *net, const struct nlmsghdr *message)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);

	return crag_links_find(net, header->ifi_index) ||
	       vlan_on(message, net->link.ifindex) != CRAG_NO_VLAN;
}

const struct interface *
crag_links_find(const struct crag_net *net, unsigned int ifindex)
{
	for (unsigned int i = 0; i < net->interfaces.count; i++)
		if (net->interfaces.list[i].ifindex == ifindex)
			return &net->interfaces.list[i];
	return NULL;
}

const struct crag_net_link *
crag_net_link(const struct crag_net *net)
{
	return &net->link;
}
