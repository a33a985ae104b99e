/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel which way it would send. */
#include <errno.h>

#include "daemon/net/private.h"

static void
read_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const size_t size = sizeof(*header);
	struct route *route = context;
	/* An IPv4 route may have an IPv6 gateway. */
	struct {
		sa_family_t family;
		uint8_t address[16];
	} via;

	if (header->rtm_type != RTN_UNICAST && header->rtm_type != RTN_MULTICAST)
		return;
	crag_netlink_get(crag_netlink_find(message, size, RTA_OIF), &route->ifindex,
			 sizeof(route->ifindex));
	crag_netlink_get_gid(crag_netlink_find(message, size, RTA_PREFSRC), &route->source);
	route->has_gateway =
		crag_netlink_get_gid(crag_netlink_find(message, size, RTA_GATEWAY), &route->next);
	if (crag_netlink_get(crag_netlink_find(message, size, RTA_VIA), &via, sizeof(via))) {
		memcpy(route->next.raw, via.address, sizeof(via.address));
		route->has_gateway = true;
	}
}

/* `source` may be NULL and the path's interface 0. With no route, the result's interface is 0. */
static int
ask(struct crag_net *net, const struct path *path, const struct crag_gid *source,
    unsigned int flags, struct route *route)
{
	uint8_t bits = crag_gid_is_ipv4(&path->destination) ? 32 : 128;
	struct rtmsg header = {.rtm_family = gid_family(&path->destination),
			       .rtm_dst_len = bits,
			       .rtm_src_len = source ? bits : 0,
			       .rtm_flags = flags};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, RTM_GETROUTE, 0, &header, sizeof(header));

	crag_netlink_put_gid(request, RTA_DST, &path->destination);
	if (source)
		crag_netlink_put_gid(request, RTA_SRC, source);
	if (path->ifindex)
		mnl_attr_put_u32(request, RTA_OIF, path->ifindex);
	*route = (struct route){.next = path->destination};

	int err = crag_netlink_ask(&net->netlink, read_route, route);

	/* Blackhole, prohibit and unreachable routes each have an errno of their own. */
	return !err || err == -ENOMEM || err == -ENOBUFS ? err : -ENETUNREACH;
}

static bool
usable(const struct route *route, bool roce_v1)
{
	return !(roce_v1 && route->has_gateway);
}

static bool
is_in_subnet(const struct crag_net_gid *own, const struct crag_gid *address)
{
	unsigned int bits = own->prefix_length + (crag_gid_is_ipv4(&own->gid) ? 96 : 0);

	return !memcmp(own->gid.raw, address->raw, bits / 8) &&
	       (!(bits % 8) ||
		!((own->gid.raw[bits / 8] ^ address->raw[bits / 8]) >> (8 - bits % 8)));
}

/* A pod chooses its own addresses, so it gets only the traffic that it could get by ARP. */
bool
crag_route_is_local(const struct crag_net *net, const struct path *path)
{
	int index = crag_gids_find(net, &path->source, path->ifindex, path->roce_v1);
	const struct crag_net_gid *from = crag_net_gid(net, index);

	for (unsigned int i = 0; from && i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *to = &net->gids[i];

		if (to->ifindex && crag_gid_equal(&to->gid, &path->destination) &&
		    (!(to->in_pod || from->in_pod) ||
		     (to->vlan == from->vlan && is_in_subnet(from, &to->gid))))
			return true;
	}
	return false;
}

/* A pod's own routes cannot be read from here. Beyond its subnet, the host's stand in. */
int
crag_route_find(struct crag_net *net, const struct path *path, struct route *route)
{
	int index = crag_gids_find(net, &path->source, path->ifindex, path->roce_v1);
	bool in_pod = index >= 0 && net->gids[index].in_pod;
	const struct crag_gid *source = in_pod ? NULL : &path->source;
	bool ipv4 = crag_gid_is_ipv4(&path->destination);

	if (in_pod && is_in_subnet(&net->gids[index], &path->destination)) {
		*route = (struct route){.ifindex = path->ifindex, .next = path->destination};
		return 0;
	}

	/* Given an interface, IPv4 takes whatever has no route to be on its link, unless asked so.
	 */
	int err = ipv4 ? ask(net, path, source, RTM_F_FIB_MATCH, route) : 0;

	if (!err)
		err = ask(net, path, source, 0, route);
	/* Given a source, IPv6 takes the interface as a mere preference. */
	if (!err && !ipv4 && route->ifindex != path->ifindex)
		err = ask(net, path, NULL, 0, route);
	if (err)
		return err;
	return route->ifindex == path->ifindex && usable(route, path->roce_v1) ? 0 : -ENETUNREACH;
}

int
crag_net_source_for(struct crag_net *net, const struct crag_gid *destination, bool roce_v1)
{
	struct path path = {.destination = *destination};
	int index = crag_gids_find(net, destination, 0, false);
	struct route route;

	if (index >= 0 && !net->gids[index].in_pod) {
		index = crag_gids_find(net, destination, 0, roce_v1);
		return index >= 0 ? index : -EADDRNOTAVAIL;
	}
	/* Every interface has that prefix. */
	if (gid_is_ipv6_link_local(destination))
		path.ifindex = net->link.ifindex;

	int err = ask(net, &path, NULL, 0, &route);

	if (err)
		return err;
	if (!crag_links_find(net, route.ifindex) || !usable(&route, roce_v1))
		return -ENETUNREACH;
	index = crag_gids_find(net, &route.source, route.ifindex, roce_v1);
	return index >= 0 ? index : -EADDRNOTAVAIL;
}
