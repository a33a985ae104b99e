/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's interfaces: its own, and the VLAN, macvlan and ipvlan interfaces on it. */
#include <stdio.h>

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

static const struct interface *
find(const struct interfaces *interfaces, unsigned int ifindex)
{
	for (unsigned int i = 0; i < interfaces->count; i++)
		if (interfaces->list[i].ifindex == ifindex)
			return &interfaces->list[i];
	return NULL;
}

static struct interface
describe(const struct nlmsghdr *message, uint16_t vlan)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *name = attribute(message, IFLA_IFNAME);
	struct interface found = {.ifindex = header->ifi_index,
				  .resolver = header->ifi_index,
				  .vlan = vlan,
				  .up = header->ifi_flags & IFF_UP,
				  .has_neighbours =
					  !(header->ifi_flags & (IFF_NOARP | IFF_LOOPBACK))};

	crag_netlink_get(attribute(message, IFLA_ADDRESS), found.mac, sizeof(found.mac));
	snprintf(found.name, sizeof(found.name), "%s", name ? mnl_attr_get_str(name) : "");
	return found;
}

/* Returns CRAG_NO_VLAN for 802.1ad. */
static uint16_t
vlan_id(const struct nlattr *info)
{
	const struct nlattr *data = crag_netlink_find_nested(info, IFLA_INFO_DATA);
	uint16_t id = CRAG_NO_VLAN, protocol = htobe16(CRAG_ETHERTYPE_VLAN);

	crag_netlink_get(crag_netlink_find_nested(data, IFLA_VLAN_ID), &id, sizeof(id));
	crag_netlink_get(crag_netlink_find_nested(data, IFLA_VLAN_PROTOCOL), &protocol,
			 sizeof(protocol));
	return protocol == htobe16(CRAG_ETHERTYPE_VLAN) ? id : CRAG_NO_VLAN;
}

const struct interface *
crag_link_read_child(const struct nlmsghdr *message, const struct interfaces *parents, int32_t home,
		     struct interface *child)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *info = attribute(message, IFLA_LINKINFO);
	const struct nlattr *named = crag_netlink_find_nested(info, IFLA_INFO_KIND);
	const char *kind = named ? mnl_attr_get_str(named) : "";
	int32_t namespace = -1;
	uint32_t link = 0;

	crag_netlink_get(attribute(message, IFLA_LINK), &link, sizeof(link));
	crag_netlink_get(attribute(message, IFLA_LINK_NETNSID), &namespace, sizeof(namespace));

	/* A parent in another namespace may have the index of one of ours by chance. */
	const struct interface *parent = namespace == home ? find(parents, link) : NULL;

	if (!parent)
		return NULL;
	if (!strcmp(kind, "macvlan") || !strcmp(kind, "ipvlan"))
		*child = describe(message, parent->vlan);
	/* A frame has room for one tag. */
	else if (!strcmp(kind, "vlan") && parent->vlan == CRAG_NO_VLAN &&
		 vlan_id(info) != CRAG_NO_VLAN)
		*child = describe(message, vlan_id(info));
	else
		return NULL;
	/* In its default mode, L3, an ipvlan leaves ARP to its parent. */
	if (!strcmp(kind, "ipvlan") && (header->ifi_flags & IFF_NOARP))
		child->resolver = parent->resolver;
	return parent;
}

/* The kernel may list a child before its parent, which the next pass then finds. */
static void
read_link(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	struct reading *reading = context;
	struct interfaces *interfaces = &reading->interfaces;
	struct crag_net_link *link = &reading->link;
	struct interface found;

	if (interfaces->count == MAX_INTERFACES || find(interfaces, header->ifi_index))
		return;
	if ((unsigned int)header->ifi_index == link->ifindex) {
		found = describe(message, CRAG_NO_VLAN);
		link->up = found.up;
		link->deleted = false;
		memcpy(link->mac, found.mac, sizeof(link->mac));
		crag_netlink_get(attribute(message, IFLA_MTU), &link->mtu, sizeof(link->mtu));
	} else if (!crag_link_read_child(message, interfaces, -1, &found)) {
		return;
	}
	interfaces->list[interfaces->count++] = found;
}

static int
read_pass(struct crag_net *net, struct reading *reading)
{
	struct ifinfomsg header = {0};

	mnl_attr_put_u32(
		crag_netlink_begin(&net->netlink, RTM_GETLINK, NLM_F_DUMP, &header, sizeof(header)),
		IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
	return crag_netlink_ask(&net->netlink, read_link, reading);
}

int
crag_links_read(struct crag_net *net)
{
	struct reading reading = {.link = net->link};
	unsigned int before;

	/* Until it is found in the dump. */
	reading.link.up = false;
	reading.link.deleted = true;
	do {
		before = reading.interfaces.count;

		int err = read_pass(net, &reading);

		if (err)
			return err;
	} while (reading.interfaces.count != before);
	if (reading.link.up != net->link.up || reading.link.deleted != net->link.deleted ||
	    reading.link.mtu != net->link.mtu ||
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
	struct interface child;

	return crag_links_find(net, header->ifi_index) ||
	       crag_link_read_child(message, &net->interfaces, -1, &child);
}

const struct interface *
crag_links_find(const struct crag_net *net, unsigned int ifindex)
{
	return find(&net->interfaces, ifindex);
}

const char *
crag_net_interface_name(const struct crag_net *net, unsigned int ifindex)
{
	const struct interface *interface = crag_links_find(net, ifindex);

	return interface ? interface->name : "";
}

const struct crag_net_link *
crag_net_link(const struct crag_net *net)
{
	return &net->link;
}
