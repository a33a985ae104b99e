/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/interface.h"

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define SYSFS "/sys/class/net/"
#define SYSFS_PATH_MAX 64

static int
ask(const char *name, unsigned long question, struct ifreq *answer)
{
	int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sock < 0)
		return -errno;
	snprintf(answer->ifr_name, sizeof(answer->ifr_name), "%s", name);

	int err = ioctl(sock, question, answer) ? -errno : 0;

	close(sock);
	return err;
}

static int
ask_ethtool(const char *name, void *command)
{
	return ask(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = command});
}

int
crag_interface_mtu(const char *name)
{
	struct ifreq answer = {0};

	return ask(name, SIOCGIFMTU, &answer) ?: answer.ifr_mtu;
}

int
crag_interface_set_mtu(const char *name, int mtu)
{
	return ask(name, SIOCSIFMTU, &(struct ifreq){.ifr_mtu = mtu});
}

bool
crag_interface_is_running(const char *name)
{
	struct ifreq answer = {0};

	return !ask(name, SIOCGIFFLAGS, &answer) && (answer.ifr_flags & IFF_RUNNING);
}

bool
crag_interface_mac(const char *name, uint8_t mac[6])
{
	struct ifreq answer = {0};

	if (ask(name, SIOCGIFHWADDR, &answer) || answer.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return false;
	memcpy(mac, answer.ifr_hwaddr.sa_data, 6);
	return true;
}

static bool
has_links(const char *name, const char *direction)
{
	char pattern[SYSFS_PATH_MAX];
	glob_t links;

	snprintf(pattern, sizeof(pattern), SYSFS "%s/%s_*", name, direction);
	if (glob(pattern, 0, NULL, &links))
		return false;
	globfree(&links);
	return true;
}

bool
crag_interface_is_stacked(const char *name)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};

	/* Hyper-V puts a virtual function under its interface at any time. */
	return has_links(name, "lower") ||
	       (!ask_ethtool(name, &info) && !strcmp(info.driver, "hv_netvsc"));
}

bool
crag_interface_has_children(const char *name)
{
	return has_links(name, "upper");
}

bool
crag_interface_is_usable(const struct ifaddrs *entry)
{
	const struct sockaddr_in6 *v6 = (const void *)entry->ifa_addr;

	return v6 && (entry->ifa_flags & IFF_UP) &&
	       (v6->sin6_family == AF_INET ||
		(v6->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr)));
}

static int
read_number(const char *name, const char *entry)
{
	char path[SYSFS_PATH_MAX], text[16];

	snprintf(path, sizeof(path), SYSFS "%s/device", name);
	if (access(path, F_OK))
		return -1;
	snprintf(path, sizeof(path), SYSFS "%s/%s", name, entry);

	FILE *file = fopen(path, "re");
	bool has_text = file && fgets(text, sizeof(text), file);

	if (file)
		fclose(file);
	return has_text ? (int)strtol(text, NULL, 10) : -1;
}

int
crag_interface_speed(const char *name)
{
	return read_number(name, "speed");
}

int
crag_interface_node(const char *name)
{
	return read_number(name, "device/numa_node");
}

/* A driver that has no channels to set has one queue. */
struct crag_interface_queues
crag_interface_queues(const char *name)
{
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};

	ask_ethtool(name, &channels);

	unsigned int receive = MAX(channels.rx_count + channels.combined_count, 1);

	return (struct crag_interface_queues){
		.receive = receive,
		.most = MAX(receive, MAX(channels.max_rx, channels.max_combined)),
	};
}

int
crag_interface_strip_vlans(const char *name, bool strip)
{
	struct ethtool_value flags = {.cmd = ETHTOOL_GFLAGS};
	int err = ask_ethtool(name, &flags);

	if (err || !!(flags.data & ETH_FLAG_RXVLAN) == strip)
		return err;
	flags = (struct ethtool_value){ETHTOOL_SFLAGS, flags.data ^ ETH_FLAG_RXVLAN};
	return ask_ethtool(name, &flags) ?: 1;
}
