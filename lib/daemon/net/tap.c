/* SPDX-License-Identifier: BSD-3-Clause */
/* The tap interface, and what is done to it as a whole. */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/net/private.h"

/* A tap drops what overflows its queue, and TCP sends a whole window at once. */
#define QUEUE_FRAMES 8192

static int
create(struct crag_net *net, const char *name)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};

	if (!*name || strlen(name) >= sizeof(request.ifr_name))
		return -EINVAL;
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	net->tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (net->tap < 0 || ioctl(net->tap, TUNSETIFF, &request) ||
	    ioctl(net->tap, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6))
		return -errno;
	net->link.ifindex = if_nametoindex(request.ifr_name);
	return net->link.ifindex ? 0 : -errno;
}

static int
inherit(struct crag_net *net, int tap)
{
	struct ifreq request = {0};

	net->tap = tap;
	return ioctl(tap, TUNGETIFF, &request) ||
			       !(net->link.ifindex = if_nametoindex(request.ifr_name))
		       ? -errno
		       : 0;
}

static const char *
creation_cure(int err)
{
	switch (err) {
	case -EPERM:
	case -EACCES:
		return "run as root, or with CAP_NET_ADMIN and access to /dev/net/tun";
	case -ENOENT:
	case -ENODEV:
		return "load the tun module, and in a container pass it /dev/net/tun";
	case -EBUSY:
		return "stop the daemon that has it, or choose another name";
	case -EINVAL:
		return "choose a name of 1 to 15 characters that no other interface has";
	default:
		return "check the limits on memory and descriptors";
	}
}

static int
set_up(struct crag_net *net, const struct crag_net_config *config)
{
	struct ifinfomsg header = {
		.ifi_index = (int)net->link.ifindex, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, RTM_SETLINK, 0, &header, sizeof(header));

	mnl_attr_put(request, IFLA_ADDRESS, sizeof(config->mac), config->mac);
	mnl_attr_put_u32(request, IFLA_MTU, config->mtu);
	mnl_attr_put_u32(request, IFLA_TXQLEN, QUEUE_FRAMES);
	return crag_netlink_ask(&net->netlink, NULL, NULL);
}

/*
 * The kernel asks for a neighbour on Crag's behalf only from a link-local address, and would keep
 * its own tentative for up to two seconds. This is the same address, as unique as the MAC. It is
 * refused where IPv6 is off.
 */
static void
add_link_local(struct crag_net *net, const uint8_t *mac)
{
	const struct crag_gid address = {
		{0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}};

	crag_net_add_address(net, &address, 64);
}

int
crag_tap_open(struct crag_net *net, const struct crag_net_config *config, char *why,
	      size_t why_size)
{
	int err = config->tap > 0 ? inherit(net, config->tap) : create(net, config->name);

	if (err) {
		snprintf(why, why_size, "cannot make the interface %s (%s): %s", config->name,
			 strerror(-err), creation_cure(err));
		return err;
	}
	if (config->tap > 0)
		return 0;
	add_link_local(net, config->mac);
	err = set_up(net, config);
	if (err)
		snprintf(why, why_size, "cannot set up %s with MTU %u (%s): %s", config->name,
			 config->mtu, strerror(-err),
			 err == -EPERM ? creation_cure(err)
				       : "use a unicast MAC, and an MTU from 68 to 65521");
	return err;
}

int
crag_net_change_tap(struct crag_net *net, const uint8_t *mac, unsigned int mtu)
{
	struct ifinfomsg header = {.ifi_index = (int)net->link.ifindex};
	struct nlmsghdr *request =
		crag_netlink_begin(&net->netlink, RTM_SETLINK, 0, &header, sizeof(header));

	if (mac)
		mnl_attr_put(request, IFLA_ADDRESS, sizeof(net->link.mac), mac);
	if (mtu)
		mnl_attr_put_u32(request, IFLA_MTU, mtu);
	return crag_netlink_ask(&net->netlink, NULL, NULL);
}

int
crag_net_tap_fd(const struct crag_net *net)
{
	return net->tap;
}

int
crag_net_set_carrier(struct crag_net *net, bool on)
{
	int carrier = on;

	return ioctl(net->tap, TUNSETCARRIER, &carrier) ? -errno : 0;
}

int
crag_net_join(struct crag_net *net, const struct crag_gid *group)
{
	return crag_net_join_on(net->link.ifindex, group);
}

int
crag_net_join_on(unsigned int ifindex, const struct crag_gid *group)
{
	struct ip_mreqn ipv4 = {.imr_ifindex = (int)ifindex};
	struct ipv6_mreq ipv6 = {.ipv6mr_interface = ifindex};

	if (!crag_gid_is_multicast(group))
		return -EINVAL;

	int sock = socket(gid_family(group), SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return -errno;
	memcpy(&ipv4.imr_multiaddr, group->raw + 12, sizeof(ipv4.imr_multiaddr));
	memcpy(&ipv6.ipv6mr_multiaddr, group->raw, sizeof(ipv6.ipv6mr_multiaddr));
	if (crag_gid_is_ipv4(group)
		    ? setsockopt(sock, IPPROTO_IP, IP_ADD_MEMBERSHIP, &ipv4, sizeof(ipv4))
		    : setsockopt(sock, IPPROTO_IPV6, IPV6_JOIN_GROUP, &ipv6, sizeof(ipv6))) {
		int err = -errno;

		close(sock);
		return err;
	}
	return sock;
}
