/* SPDX-License-Identifier: BSD-3-Clause */
/* Next hops, as routes and neighbours change under them. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "daemon/net/private.h"
#include "fixture.h"

#define MAC(text) ((const uint8_t *)(text))
#define OTHER_MAC MAC("\x02\0\0\0\0\x55")
#define OTHER_LLADDR "lladdr 02:00:00:00:00:55 dev crag0"

static int ipv4, ipv6;

static void
add_addresses(void)
{
	ipv4 = add_address("192.0.2.1", 24);
	ipv6 = add_address("2001:db8::1", 64);
}

static void
set_up(void)
{
	open_device();
	add_addresses();
}

TestSuite(hops, .init = set_up, .fini = close_device, .timeout = 30);

static struct crag_hop *
get(int index, const char *destination)
{
	struct crag_hop *hop;

	cr_assert_eq(crag_net_hop_get(net, index, gid(destination), &hop), 0, "%s", destination);
	return hop;
}

static bool
unreachable(int index, const char *destination)
{
	struct crag_hop *hop;

	return crag_net_hop_get(net, index, gid(destination), &hop) == -ENETUNREACH;
}

static enum crag_hop_state
state(const struct crag_hop *hop)
{
	return crag_hop_state(crag_hop_load(hop));
}

static bool
leads_to(const struct crag_hop *hop, const uint8_t *mac)
{
	return crag_hop_load(hop) == crag_hop_word(CRAG_HOP_READY, mac);
}

static void
hurry_arp(void)
{
	set_sysctl("ipv4/neigh/crag0/retrans_time_ms", "100");
	set_sysctl("ipv4/neigh/crag0/base_reachable_time_ms", "200");
	set_sysctl("ipv4/neigh/crag0/delay_first_probe_time", "0");
}

Test(hops, neighbours_are_resolved)
{
	struct crag_hop *hops[] = {get(ipv4, "192.0.2.2"), get(ipv6, "2001:db8::2"),
				   get(index_of("fe80::ff:fe00:1", false), "fe80::2")};

	for (int i = 0; i < 3; i++)
		cr_assert_eq(state(hops[i]), CRAG_HOP_RESOLVING);
	for (int i = 0; i < 3; i++)
		await(leads_to(hops[i], peer.mac));
}

Test(hops, the_timer_runs_until_the_last_user_leaves)
{
	struct crag_hop *hop = get(ipv4, "192.0.2.2");

	cr_assert_eq(get(ipv4, "192.0.2.2"), hop);
	crag_net_hop_put(net, hop);
	await(leads_to(hop, peer.mac));
	cr_assert(net->ticking);
	crag_net_hop_put(net, hop);
	cr_assert_not(net->ticking);
}

Test(hops, what_has_no_route_is_refused)
{
	struct crag_hop *hop;

	ip("link set lo up");
	ip("route add 2001:db8:1::/64 dev lo");
	ip("route add blackhole 203.0.113.0/24");
	cr_assert(unreachable(ipv4, "198.51.100.1"));
	cr_assert(unreachable(ipv4, "203.0.113.1"));
	cr_assert(unreachable(ipv4, "192.0.2.255"));
	cr_assert(unreachable(ipv4, "127.0.0.1"));
	cr_assert(unreachable(ipv4, "0.0.0.0"));
	cr_assert(unreachable(ipv4, "2001:db8::2"));
	cr_assert(unreachable(ipv6, "2001:db8:1::1"));
	cr_assert(unreachable(ipv6, "2001:db8:2::1"));
	cr_assert(unreachable(ipv6, "::"));
	cr_assert_eq(crag_net_hop_get(net, 99, gid("192.0.2.2"), &hop), -ENODATA);
	cr_assert_eq(net->hops.count, 0);
}

static void
follow_route(int index, const char *destination, const char *gateway, const char *other_gateway)
{
	ip("neighbour add %s " OTHER_LLADDR, other_gateway);
	ip("route add %s via %s", destination, gateway);

	struct crag_hop *hop = get(index, destination);

	await(leads_to(hop, peer.mac));
	ip("route replace %s via %s", destination, other_gateway);
	await(leads_to(hop, OTHER_MAC));
	ip("route delete %s", destination);
	await(state(hop) == CRAG_HOP_NO_ROUTE);
	cr_assert(unreachable(index, destination));
	ip("route add %s via %s", destination, gateway);
	await(leads_to(hop, peer.mac));
}

Test(hops, routes_through_gateways_are_followed)
{
	follow_route(ipv4, "198.51.100.1", "192.0.2.2", "192.0.2.3");
	follow_route(ipv6, "2001:db8:1::1", "2001:db8::2", "2001:db8::3");
}

Test(hops, an_ipv4_route_may_have_an_ipv6_gateway)
{
	ip("neighbour add fe80::3 " OTHER_LLADDR);
	ip("route add 198.51.100.0/24 via inet6 fe80::3 dev crag0");
	cr_assert(leads_to(get(ipv4, "198.51.100.1"), OTHER_MAC));
}

Test(hops, own_addresses_are_local_even_with_the_link_down)
{
	struct crag_hop *own = get(ipv4, "192.0.2.1"), *moving = get(ipv4, "192.0.2.2");
	struct crag_hop *remote = get(ipv4, "192.0.2.3");

	cr_assert_eq(state(get(ipv6, "2001:db8::1")), CRAG_HOP_LOCAL);
	add_address("192.0.2.2", 24);
	await(state(moving) == CRAG_HOP_LOCAL);

	ip("link set crag0 down");
	await(state(remote) == CRAG_HOP_NO_ROUTE);
	cr_assert_eq(state(own), CRAG_HOP_LOCAL);
	cr_assert_eq(state(moving), CRAG_HOP_LOCAL);
	ip("link set crag0 up");
	await(leads_to(remote, peer.mac));
}

Test(hops, a_hop_lasts_through_the_loss_of_its_source)
{
	struct crag_hop *hop = get(ipv4, "192.0.2.2");

	ip("address delete 192.0.2.1/24 dev crag0");
	await(state(hop) == CRAG_HOP_NO_ROUTE);
	add_address("192.0.2.1", 24);
	await(leads_to(hop, peer.mac));
}

Test(hops, multicast_is_ready_at_once)
{
	cr_assert(leads_to(get(ipv4, "239.129.2.3"), MAC("\x01\x00\x5e\x01\x02\x03")));
	cr_assert(leads_to(get(ipv6, "ff05::8102:304"), MAC("\x33\x33\x81\x02\x03\x04")));
	cr_assert_not(net->ticking);
}

Test(hops, a_silent_neighbour_fails_and_is_tried_again)
{
	hurry_arp();
	peer.silent = true;

	struct crag_hop *hop = get(ipv4, "192.0.2.2");

	await(state(hop) != CRAG_HOP_RESOLVING);
	cr_assert_eq(state(hop), CRAG_HOP_NO_NEIGHBOUR);
	peer.silent = false;
	await(leads_to(hop, peer.mac));
}

Test(hops, a_neighbour_is_kept_alive_and_its_new_mac_is_found)
{
	hurry_arp();

	struct crag_hop *hop = get(ipv4, "192.0.2.2");

	await(peer.questions >= 3 && leads_to(hop, peer.mac));
	peer.mac[5]++;
	await(leads_to(hop, peer.mac));
}

Test(hops, a_flush_of_neighbours_does_not_interrupt_traffic)
{
	struct crag_hop *hop = get(ipv4, "192.0.2.2");

	await(leads_to(hop, peer.mac));
	peer.questions = 0;
	ip("neighbour flush dev crag0");
	while (!peer.questions) {
		step();
		cr_assert(leads_to(hop, peer.mac));
	}
}

Test(hops, a_permanent_neighbour_stays_permanent)
{
	ip("neighbour add 192.0.2.2 " OTHER_LLADDR);
	cr_assert(leads_to(get(ipv4, "192.0.2.2"), OTHER_MAC));

	/* A flush spares only permanent entries. */
	ip("neighbour flush dev crag0");
	cr_assert(try_ip("neighbour delete 192.0.2.2 dev crag0"), "the entry was flushed");
}

Test(hops, roce_v1_stays_on_the_link)
{
	reopen_with_roce_v1();
	add_addresses();
	ip("route add default via 192.0.2.2");

	int v1 = index_of("192.0.2.1", true);
	struct crag_hop *hop = get(v1, "192.0.2.2");

	await(leads_to(hop, peer.mac));
	cr_assert(leads_to(get(index_of("fe80::ff:fe00:1", true), "fe80::ff:fe00:55"), OTHER_MAC));
	cr_assert(unreachable(v1, "198.51.100.1"));
	cr_assert_eq(crag_net_source_for(net, gid("192.0.2.2"), true), v1);
	cr_assert_eq(crag_net_source_for(net, gid("198.51.100.1"), true), -ENETUNREACH);
}

Test(hops, thousands_of_hops_follow_one_gateway)
{
	static struct crag_hop *hops[5000];
	const size_t count = sizeof(hops) / sizeof(void *);
	char destination[CRAG_GID_TEXT_MAX];

	ip("route add 2001:db8:1::/64 via 2001:db8::2");
	for (size_t i = 0; i < 2 * count; i++) {
		snprintf(destination, sizeof(destination), "2001:db8:1::%zx", i % count + 1);
		if (i < count)
			hops[i] = get(ipv6, destination);
		else
			cr_assert_eq(get(ipv6, destination), hops[i - count]);
	}
	cr_assert_eq(net->hops.count, count);
	cr_assert_eq(net->neighbours.count, 1);
	for (size_t i = 0; i < count; i++) {
		await(leads_to(hops[i], peer.mac));
		crag_net_hop_put(net, hops[i]);
		crag_net_hop_put(net, hops[i]);
	}
	cr_assert_eq(net->hops.count + net->neighbours.count, 0);
}

Test(hops, lost_notifications_are_made_up_for)
{
	struct pollfd events = {.fd = mnl_socket_get_fd(net->netlink.events)};
	struct crag_hop *hop = get(ipv4, "192.0.2.2");
	int least = 0;

	await(leads_to(hop, peer.mac));
	crag_net_process(net);
	cr_assert_eq(setsockopt(events.fd, SOL_SOCKET, SO_RCVBUF, &least, sizeof(least)), 0);
	/* Changes that are none of the device's business, until the socket reports an overrun. */
	for (int mtu = 2000; !poll(&events, 1, 0); mtu++)
		ip("link set lo up mtu %d", mtu);

	ip("neighbour replace 192.0.2.2 " OTHER_LLADDR);
	ip("address add 198.51.100.1/24 dev crag0");
	ip("link set crag0 mtu 1500");
	cr_assert_eq(crag_net_process(net), CRAG_NET_GIDS_CHANGED | CRAG_NET_LINK_CHANGED);
	cr_assert_geq(index_of("198.51.100.1", false), 0);
	cr_assert(leads_to(hop, OTHER_MAC));
}
