/* SPDX-License-Identifier: BSD-3-Clause */
/* The GID table, as addresses come and go. */
#include <errno.h>
#include <net/if.h>
#include <stdio.h>

#include "fixture.h"

TestSuite(gids, FIXTURE);

Test(gids, index_0_waits_for_a_routable_address)
{
	cr_assert_neq(add_address("169.254.0.1", 16), 0);
	cr_assert_null(crag_net_gid(net, 0));
	cr_assert_null(crag_net_gid(net, CRAG_NET_GIDS));

	cr_assert_eq(add_address("192.0.2.1", 24), 0);
	cr_assert_eq(crag_net_gid(net, 0)->ifindex, crag_net_link(net)->ifindex);
	cr_assert_eq(crag_net_gid(net, 0)->vlan, CRAG_NO_VLAN);
	await(changes & CRAG_NET_GIDS_CHANGED);
}

static bool
has_at(unsigned int index, const char *address)
{
	return crag_net_gid(net, index) &&
	       crag_gid_equal(&crag_net_gid(net, index)->gid, gid(address));
}

static unsigned int
last_index(void)
{
	unsigned int index = CRAG_NET_GIDS - 1;

	while (!crag_net_gid(net, index))
		index--;
	return index;
}

Test(gids, index_3_repeats_a_routable_address_and_prefers_ipv4)
{
	cr_assert_null(crag_net_gid(net, 3));
	add_address("2001:db8::1", 64);
	cr_assert(has_at(0, "2001:db8::1") && has_at(3, "2001:db8::1"));
	add_address("192.0.2.1", 24);
	cr_assert(has_at(0, "2001:db8::1") && has_at(3, "192.0.2.1"));

	ip("address delete 2001:db8::1/64 dev crag0");
	cr_assert_eq(add_address("198.51.100.1", 24), 0);
	cr_assert(has_at(3, "192.0.2.1"), "it moved although its address stayed");
	ip("address delete 192.0.2.1/24 dev crag0");
	await(has_at(3, "198.51.100.1"));
	ip("address delete 198.51.100.1/24 dev crag0");
	await(!crag_net_gid(net, 3));
}

Test(gids, the_last_entry_in_use_is_routable)
{
	add_address("192.0.2.1", 24);
	add_address("fe80::2", 64);
	cr_assert_eq(last_index(), 3);
	add_address("fe80::3", 64);
	cr_assert(has_at(last_index(), "192.0.2.1"));
	ip("address delete 192.0.2.1/24 dev crag0");
	await(has_at(last_index(), "fe80::3"));
}

Test(gids, a_macvlan_interface_brings_its_mac)
{
	if (!try_ip("link add link crag0 name child address 02:00:00:00:00:77 up type macvlan"))
		cr_skip_test("this kernel has no macvlan");
	ip("address add 192.0.2.1/24 dev child");
	await(crag_net_gid(net, 0));
	cr_assert_eq(crag_net_gid(net, 0)->mac[5], 0x77);
	cr_assert_str_eq(crag_net_interface_name(net, crag_net_gid(net, 0)->ifindex), "child");
	cr_assert_eq(crag_net_source_for(net, gid("192.0.2.2"), false), 0);

	ip("link set child address 02:00:00:00:00:78");
	await(crag_net_gid(net, 0)->mac[5] == 0x78);
	ip("link delete child");
	await(!crag_net_gid(net, 0));
}

Test(gids, bad_addresses_are_refused)
{
	add_address("192.0.2.1", 24);
	cr_assert_eq(crag_net_add_address(net, gid("192.0.2.1"), 24), -EEXIST);
	cr_assert_eq(crag_net_add_address(net, gid("192.0.2.2"), 256 + 24), -EINVAL);
	cr_assert_eq(crag_net_add_address(net, gid("239.0.0.1"), 24), -EINVAL);
}

Test(gids, indices_outlast_other_addresses)
{
	add_address("192.0.2.1", 24);

	int ipv6 = add_address("2001:db8::1", 64);
	int ipv4 = add_address("198.51.100.1", 24);

	ip("address delete 192.0.2.1/24 dev crag0");
	await(!crag_net_gid(net, 0));
	cr_assert_eq(index_of("2001:db8::1", false), ipv6);
	cr_assert(has_at(ipv4, "198.51.100.1"));

	ip("address add 203.0.113.9/32 dev lo");
	ip("address add 203.0.113.1 peer 203.0.113.2 dev crag0");
	await(crag_net_gid(net, 0));
	cr_assert_eq(index_of("203.0.113.1", false), 0);
	cr_assert_lt(index_of("203.0.113.9", false), 0);
}

Test(gids, an_address_with_two_prefixes_is_one_entry)
{
	ip("address add 192.0.2.1/24 dev crag0");
	ip("address add 192.0.2.1/25 dev crag0");
	await(crag_net_gid(net, 0));
	cr_assert_null(crag_net_gid(net, 2));

	ip("address delete 192.0.2.1/24 dev crag0");
	cr_assert_eq(crag_net_process(net), 0);
}

Test(gids, a_tentative_address_is_not_listed)
{
	/* Detection cannot finish while it is given this long. */
	set_sysctl("ipv6/conf/crag0/accept_dad", "1");
	set_sysctl("ipv6/conf/crag0/dad_transmits", "1000");
	ip("address add 2001:db8::1/64 dev crag0");
	add_address("192.0.2.1", 24);
	cr_assert_lt(index_of("2001:db8::1", false), 0);

	ip("address delete 2001:db8::1/64 dev crag0");
	set_sysctl("ipv6/conf/crag0/dad_transmits", "1");
	ip("address add 2001:db8::1/64 dev crag0");
	await(index_of("2001:db8::1", false) >= 0);
}

Test(gids, roce_v1_gives_each_address_a_twin)
{
	add_address("192.0.2.1", 24);
	cr_assert_lt(index_of("192.0.2.1", true), 0);

	reopen_with_roce_v1();
	cr_assert_eq(add_address("192.0.2.1", 24), 0);
	cr_assert_gt(index_of("192.0.2.1", true), 0);
	ip("address flush dev crag0");
	await(index_of("192.0.2.1", false) < 0);
	cr_assert_lt(index_of("192.0.2.1", true), 0);
}

Test(gids, an_address_waits_for_room_in_a_full_table)
{
	char address[CRAG_GID_TEXT_MAX];

	/* The link-local address has one entry, and two are kept for repeats. */
	for (int i = 3; i < CRAG_NET_GIDS; i++) {
		snprintf(address, sizeof(address), "198.51.100.%d", i);
		add_address(address, 32);
	}
	cr_assert_eq(crag_net_add_address(net, gid("192.0.2.1"), 24), 0);
	cr_assert_lt(index_of("192.0.2.1", false), 0);

	int freed = index_of("198.51.100.7", false);

	ip("address delete 198.51.100.7/32 dev crag0");
	await(index_of("192.0.2.1", false) == freed);
}

Test(gids, a_vlan_interface_brings_its_id)
{
	if (!try_ip("link add link crag0 name crag0.100 up type vlan id 100"))
		cr_skip_test("this kernel has no VLANs");
	ip("address add 192.0.2.1/24 dev crag0.100");
	await(crag_net_gid(net, 0));
	cr_assert_eq(crag_net_gid(net, 0)->vlan, 100);
	cr_assert_eq(crag_net_gid(net, 0)->ifindex, if_nametoindex("crag0.100"));
	cr_assert_eq(crag_net_source_for(net, gid("192.0.2.2"), false), 0);

	ip("link delete crag0.100");
	await(!crag_net_gid(net, 0));
}

Test(gids, the_source_is_the_kernels_choice)
{
	int first = add_address("192.0.2.1", 24);
	int second = add_address("198.51.100.1", 24);
	int ipv6 = add_address("2001:db8::1", 64);

	ip("link set lo up");
	cr_assert_eq(crag_net_source_for(net, gid("192.0.2.9"), false), first);
	cr_assert_eq(crag_net_source_for(net, gid("198.51.100.9"), false), second);
	cr_assert_eq(crag_net_source_for(net, gid("198.51.100.1"), false), second);
	cr_assert_eq(crag_net_source_for(net, gid("2001:db8::9"), false), ipv6);
	cr_assert_eq(crag_net_source_for(net, gid("fe80::9"), false),
		     index_of("fe80::ff:fe00:1", false));
	cr_assert_eq(crag_net_source_for(net, gid("192.0.2.9"), true), -EADDRNOTAVAIL);
	cr_assert_eq(crag_net_source_for(net, gid("127.0.0.1"), false), -ENETUNREACH);
	cr_assert_eq(crag_net_source_for(net, gid("203.0.113.9"), false), -ENETUNREACH);

	ip("route add default via 198.51.100.254");
	cr_assert_eq(crag_net_source_for(net, gid("203.0.113.9"), false), second);
}
