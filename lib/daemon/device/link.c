/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows the state, the MTU and the addresses of the device's one port. */
#include <signal.h>
#include <unistd.h>

#include <rte_common.h>

#include "daemon/device/device.h"

static_assert(CRAG_NET_GIDS == CRAG_MAX_GIDS, "the advertised table is the real one");

unsigned int
crag_link_mtu(const struct crag_device *device)
{
	return RTE_MIN(crag_net_link(device->net)->mtu, device->port.mtu);
}

/* The EUI-64 of the port's MAC address. */
uint64_t
crag_link_guid(const struct crag_device *device)
{
	const uint8_t *mac = device->port.mac;
	const uint8_t bytes[] = {mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};

	return crag_get64(bytes);
}

static void
follow_bond(struct crag_device *device)
{
	if (!crag_port_fail_over(&device->port))
		return;
	crag_engines_announce(device->engines, crag_net_link(device->net)->mac);
	crag_log_limited("%s now uses %s", device->name,
			 device->port.members[device->port.active_member].name);
}

static bool
accept_vlans(struct crag_device *device)
{
	uint16_t ids[CRAG_NET_GIDS];
	unsigned int count = 0;

	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++) {
		const struct crag_net_gid *gid = crag_net_gid(device->net, i);

		if (gid && gid->vlan != CRAG_NO_VLAN)
			ids[count++] = gid->vlan;
	}
	return crag_port_accept_vlans(&device->port, ids, count);
}

static bool
has_macvlan(const struct crag_net *net)
{
	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++)
		if (crag_net_gid(net, i) &&
		    memcmp(crag_net_gid(net, i)->mac, crag_net_link(net)->mac, 6) != 0)
			return true;
	return false;
}

/* The tap shows the port's link, and the NIC must let in what is for the tap. */
static void
follow_tap(struct crag_device *device, unsigned int changes, bool link_up)
{
	if (link_up != device->link.up || !device->shared.mtu)
		crag_net_set_carrier(device->net, link_up);
	changes |= device->unfiltered_changes;
	if (changes & CRAG_LINK_INHERITED)
		changes |= CRAG_NET_LINK_CHANGED | CRAG_NET_GIDS_CHANGED;
	device->unfiltered_changes = device->port.offline ? changes : 0;
	if (device->port.offline)
		return;
	if ((changes & CRAG_NET_LINK_CHANGED) &&
	    !crag_port_accept_mac(&device->port, crag_net_link(device->net)->mac))
		crag_log_limited("the NIC refuses the new MAC of %s: set the old one again, or "
				 "trust this virtual function on its host",
				 device->name);
	if ((changes & CRAG_NET_GIDS_CHANGED) && !accept_vlans(device))
		crag_log_limited("the NIC of %s drops tagged frames: let it turn promiscuous, or "
				 "have its host do the tagging",
				 device->name);
	if (!crag_port_accept_groups(&device->port, crag_net_link(device->net)->ifindex))
		crag_log_limited(
			"the NIC of %s refuses its multicast groups, so IPv6 and multicast "
			"may fail: trust this virtual function on its host",
			device->name);
	if (changes && has_macvlan(device->net) && !crag_port_accept_any_mac(&device->port))
		crag_log_limited(
			"the NIC of %s drops the frames for a macvlan interface: let it turn "
			"promiscuous, or use ipvlan",
			device->name);
}

void
crag_link_show_addresses(struct crag_device *device)
{
	struct crag_net_gid own[CRAG_NET_GIDS];
	unsigned int count = 0;
	const char *why;

	for (unsigned int i = 0; i < CRAG_NET_GIDS; i++)
		if (crag_net_gid(device->net, i))
			own[count++] = *crag_net_gid(device->net, i);
	if (!crag_port_set_addresses(&device->port, own, count, &why))
		crag_log_limited("port %s: %s", device->port.name, why);
}

/* The kernel sets the NIC's filters itself. The driver must know which frames are the device's. */
static void
follow_shared(struct crag_device *device, unsigned int changes)
{
	const char *why;

	if (!crag_port_follow(&device->port, &why))
		crag_log_limited("port %s: %s", device->port.name, why);
	if (!changes)
		return;
	crag_link_show_addresses(device);
	crag_engines_wait(device->engines);
}

/* Every device's control thread sees the signal. */
void
crag_device_fail(struct crag_device *device, const char *reason)
{
	if (device->failed)
		return;
	device->failed = true;
	crag_log("%s cannot go on, because %s: start cragd again", device->name, reason);
	kill(getpid(), SIGTERM);
}

void
crag_link_refresh(struct crag_device *device, unsigned int changes)
{
	if (crag_net_link(device->net)->deleted)
		crag_device_fail(device, "its interface has been deleted");
	follow_bond(device);

	struct crag_port_link link = crag_port_link(&device->port);
	bool active = link.up && crag_net_link(device->net)->up;
	uint32_t mtu = CRAG_MAX_MTU;

	while (mtu > 256 && mtu + CRAG_MAX_OVERHEAD > crag_link_mtu(device))
		mtu /= 2;
	if (device->port.shared)
		follow_shared(device, changes);
	else if (!device->failed)
		follow_tap(device, changes, link.up);
	device->shared.mtu = mtu;
	device->shared.congestion.rate.line =
		link.speed_mbps ? link.speed_mbps * 1000 : CRAG_ASSUMED_KBPS;
	device->link = link;
	if (link.up && !device->link_wait_ns)
		device->link_wait_ns = crag_clock_ns(CLOCK_MONOTONIC) - device->opened_at;
	if (active != device->active) {
		device->active = active;
		if (crag_config_informs(&device->config))
			crag_log_limited("%s is %s", device->name, active ? "active" : "down");
		changes |= CRAG_LINK_STATE_CHANGED;
	}
	CRAG_NOTIFY(device, link_changed, device, changes);
}

void
crag_link_catch_up(struct crag_device *device)
{
	unsigned int changes = crag_net_process(device->net);

	if (changes)
		crag_link_refresh(device, changes);
	else
		CRAG_NOTIFY(device, link_changed, device, 0);
}
