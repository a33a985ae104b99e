/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's one port, as verbs show it: its state, its MTU and its GIDs. */
#include "daemon/session/object.h"

static_assert(CRAG_NET_GIDS == CRAG_MAX_GIDS, "the advertised table is the real one");

unsigned int
crag_link_mtu(const struct crag_daemon *daemon)
{
	unsigned int tap = crag_net_link(daemon->net)->mtu;

	return tap < daemon->port.mtu ? tap : daemon->port.mtu;
}

/* The EUI-64 of the port's MAC address. */
uint64_t
crag_link_guid(const struct crag_daemon *daemon)
{
	const uint8_t *mac = daemon->port.mac;
	const uint8_t bytes[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

	return crag_get64(bytes);
}

static void
follow_bond(struct crag_daemon *daemon)
{
	if (!crag_port_fail_over(&daemon->port))
		return;
	crag_engines_announce(daemon->engines, crag_net_link(daemon->net)->mac);
	crag_log_limited("%s now uses %s", daemon->name,
			 daemon->port.members[daemon->port.active_member].name);
}

static bool
has_vlan(const struct crag_net *net)
{
	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++)
		if (crag_net_gid(net, i) && crag_net_gid(net, i)->vlan != CRAG_NO_VLAN)
			return true;
	return false;
}

void
crag_link_refresh(struct crag_daemon *daemon, unsigned int net_changes)
{
	follow_bond(daemon);

	struct crag_port_link link = crag_port_link(&daemon->port);
	bool active = link.up && crag_net_link(daemon->net)->up;
	uint32_t mtu = CRAG_MAX_MTU;

	while (mtu > 256 && mtu + CRAG_MAX_OVERHEAD > crag_link_mtu(daemon))
		mtu /= 2;
	if (link.up != daemon->link.up || !daemon->shared.mtu)
		crag_net_set_carrier(daemon->net, link.up);
	daemon->shared.mtu = mtu;
	daemon->shared.congestion.rate.line =
		link.speed_mbps ? link.speed_mbps * 1000 : CRAG_ASSUMED_KBPS;
	daemon->link = link;
	if (active != daemon->active) {
		daemon->active = active;
		if (!daemon->config.quiet)
			crag_log_limited("%s is %s", daemon->name, active ? "active" : "down");
		crag_events_broadcast(daemon, active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	}
	if ((net_changes & CRAG_NET_LINK_CHANGED) &&
	    !crag_port_accept_mac(&daemon->port, crag_net_link(daemon->net)->mac))
		crag_log_limited("the NIC refuses the new MAC of %s: set the old one again, or "
				 "trust this virtual function on its host",
				 daemon->name);
	if (net_changes & CRAG_NET_GIDS_CHANGED) {
		if (has_vlan(daemon->net) && !crag_port_accept_vlans(&daemon->port))
			crag_log_limited("the NIC of %s drops tagged frames: let it turn "
					 "promiscuous, or have its host do the tagging",
					 daemon->name);
		if (crag_listeners_publish(daemon))
			crag_log("out of memory: datagrams do not follow the change of addresses");
		crag_events_broadcast(daemon, IBV_EVENT_GID_CHANGE);
	}
	crag_manager_follow_net(daemon, net_changes);
}

void
crag_link_catch_up(struct crag_daemon *daemon)
{
	unsigned int changes = crag_net_process(daemon->net);

	if (changes)
		crag_link_refresh(daemon, changes);
	else
		crag_manager_follow_net(daemon, 0);
}

int
crag_on_query_device(struct crag_request *request)
{
	struct crag_device_reply *reply = request->reply;
	struct crag_daemon *daemon = request->daemon;

	crag_link_catch_up(daemon);
	*reply = (struct crag_device_reply){
		.guid = htobe64(crag_link_guid(daemon)),
		.ifindex = crag_net_link(daemon->net)->ifindex,
		.engines = daemon->shared.worker_count,
	};
	memcpy(reply->name, daemon->name, sizeof(reply->name));
	return 0;
}

int
crag_on_query_port(struct crag_request *request)
{
	struct crag_daemon *daemon = request->daemon;

	crag_link_catch_up(daemon);
	*(struct crag_port_reply *)request->reply = (struct crag_port_reply){
		.state = daemon->active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.active_mtu = IBV_MTU_256 + __builtin_ctz(daemon->shared.mtu / 256),
		.speed_mbps = daemon->link.speed_mbps,
		.bad_pkeys = crag_engines_counter(daemon->engines, CRAG_COUNTER_drop_pkey),
		.bad_qkeys = crag_engines_counter(daemon->engines, CRAG_COUNTER_drop_qkey),
	};
	return 0;
}

int
crag_on_query_gid(struct crag_request *request)
{
	const struct crag_index_request *body = request->body;
	struct crag_gid_reply *reply = request->reply;

	if (body->index >= CRAG_MAX_GIDS)
		return crag_refuse(request, -EINVAL, "GID indices end at %u", CRAG_MAX_GIDS - 1);

	const struct crag_net_gid *entry = crag_net_gid(request->daemon->net, body->index);

	if (!entry)
		return crag_refuse(request, -ENODATA, "GID %u is not in use", body->index);
	memcpy(reply->gid, entry->gid.raw, sizeof(reply->gid));
	reply->type = entry->roce_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
	reply->ifindex = entry->ifindex;
	return 0;
}
