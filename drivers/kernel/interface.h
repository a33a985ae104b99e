/* SPDX-License-Identifier: BSD-3-Clause */
/* Questions to the kernel about one of its interfaces. Any thread may ask, and none needs DPDK. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ifaddrs;

/* The MTU, or a negative errno. */
int crag_interface_mtu(const char *name);
int crag_interface_set_mtu(const char *name, int mtu);
bool crag_interface_is_running(const char *name);

/* Returns false unless it is an Ethernet interface. */
bool crag_interface_mac(const char *name, uint8_t mac[6]);

/* Whether other interfaces receive for it, as they do for a bond or a bridge. */
bool crag_interface_is_stacked(const char *name);
/* Whether it receives for others, such as VLANs. */
bool crag_interface_has_children(const char *name);

/* Whether an entry of getifaddrs is an IP address, not link-local, on an interface that is up. */
bool crag_interface_is_usable(const struct ifaddrs *entry);

/* A number from its NIC's folder in sysfs, or -1 if it has no NIC or that does not say. */
int crag_interface_speed(const char *name);
int crag_interface_node(const char *name);

struct crag_interface_queues {
	unsigned int receive;
	unsigned int most; /* that `ethtool -L` could give it */
};

struct crag_interface_queues crag_interface_queues(const char *name);

/* Has the NIC strip VLAN tags or leave them. Returns 1 if that changed it, 0, or a negative errno.
 */
int crag_interface_strip_vlans(const char *name, bool strip);
