/* SPDX-License-Identifier: BSD-3-Clause */
/* The tap as an interface: its settings, its link and its groups. */
#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "fixture.h"

TestSuite(tap, FIXTURE);

static struct ifreq
ask_kernel(unsigned long question)
{
	struct ifreq answer = {.ifr_name = "crag0"};
	int sock = socket(AF_INET, SOCK_DGRAM, 0);

	cr_assert_eq(ioctl(sock, question, &answer), 0);
	close(sock);
	return answer;
}

static bool
file_has(const char *path, const char *text)
{
	FILE *file = fopen(path, "r");
	bool found = false;
	char line[256];

	cr_assert_not_null(file);
	while (!found && fgets(line, sizeof(line), file))
		found = strstr(line, text);
	fclose(file);
	return found;
}

Test(tap, starts_as_configured_and_goes_when_closed)
{
	const struct crag_net_link *link = crag_net_link(net);

	cr_assert_eq(link->ifindex, if_nametoindex("crag0"));
	cr_assert_eq(link->mtu, device_config.mtu);
	cr_assert_arr_eq(link->mac, device_config.mac, 6);
	cr_assert(link->up);
	cr_assert_geq(ask_kernel(SIOCGIFTXQLEN).ifr_qlen, 4096);

	close_device();
	cr_assert_eq(if_nametoindex("crag0"), 0);
}

static void
expect_refusal(const char *name, unsigned int mtu, int err, const char *cure)
{
	struct crag_net_config config = {
		.name = name, .mac = {0x02, 0, 0, 0, 0, 0x09}, .mtu = mtu, .roce_v1 = false};
	struct crag_net *other;
	char why[256];

	cr_assert_eq(crag_net_open(&config, &other, why, sizeof(why)), err);
	cr_assert(strstr(why, name) && strstr(why, cure), "%s", why);
}

Test(tap, refusals_name_a_cure_and_leave_nothing)
{
	expect_refusal("crag0", 1500, -EBUSY, "stop the daemon");
	expect_refusal("lo", 1500, -EINVAL, "no other interface");
	expect_refusal("a-name-that-is-too-long", 1500, -EINVAL, "15 characters");
	expect_refusal("crag1", 10, -EINVAL, "MTU from 68");
	cr_assert_eq(if_nametoindex("crag1"), 0);
}

static void
change_link(const char *setting)
{
	changes = 0;
	ip("link set crag0 %s", setting);
	await(changes & CRAG_NET_LINK_CHANGED);
}

Test(tap, link_changes_are_reported)
{
	change_link("mtu 1500");
	cr_assert_eq(crag_net_link(net)->mtu, 1500);
	change_link("address 02:00:00:00:00:77");
	cr_assert_eq(crag_net_link(net)->mac[5], 0x77);
	change_link("down");
	cr_assert_not(crag_net_link(net)->up);
	change_link("up");
	cr_assert(crag_net_link(net)->up);
}

Test(tap, a_deleted_tap_is_down_and_has_no_gids)
{
	add_address("192.0.2.1", 24);
	ip("link delete crag0");
	await(!crag_net_link(net)->up);
	cr_assert_null(crag_net_gid(net, 0));
}

Test(tap, the_kernel_sees_the_carrier)
{
	cr_assert_eq(crag_net_set_carrier(net, false), 0);
	await(!(ask_kernel(SIOCGIFFLAGS).ifr_flags & IFF_RUNNING));
	cr_assert(crag_net_link(net)->up);
	cr_assert_eq(crag_net_set_carrier(net, true), 0);
	await(ask_kernel(SIOCGIFFLAGS).ifr_flags & IFF_RUNNING);
}

Test(tap, groups_are_joined_until_closed)
{
	const char *groups = "/proc/thread-self/net/dev_mcast";

	add_address("192.0.2.1", 24);

	int ipv4 = crag_net_join(net, gid("239.1.2.3"));
	int ipv6 = crag_net_join(net, gid("ff05::1234"));

	cr_assert(file_has(groups, "01005e010203") && file_has(groups, "333300001234"));
	await(peer.igmp_reports);
	close(ipv4);
	close(ipv6);
	cr_assert_not(file_has(groups, "01005e010203") || file_has(groups, "333300001234"));
	cr_assert_eq(crag_net_join(net, gid("192.0.2.2")), -EINVAL);
}
