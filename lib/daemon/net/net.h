/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's side of a device: its interface, which is a tap or one that it shares, and what
 * netlink says of that interface's addresses, routes and neighbours. Only the control thread calls
 * these, and none of them waits for the network.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "roce/image/image.h"
#include "roce/wire/address.h"

struct crag_net;

struct crag_net_config {
	const char *name;
	bool is_shared; /* the interface exists; else it is a tap, with this MAC and MTU */
	uint8_t mac[6];
	unsigned int mtu;
	int tap;	    /* if above 0, a predecessor's, which is taken as it is */
	bool uses_ip_stack; /* the device's packets pass it, and it may have no privilege */
	bool roce_v1;	    /* give each address a second entry, for RoCE v1 */
	bool hairpin;	    /* the hop to an own address leads through the port */
};

struct crag_net_link {
	unsigned int ifindex;
	unsigned int mtu;
	bool up; /* as set with `ip link` */
	bool deleted;
	uint8_t mac[6];
};

enum crag_net_change {
	CRAG_NET_GIDS_CHANGED = 1 << 0,
	CRAG_NET_LINK_CHANGED = 1 << 1,
};

/* On failure `why` names the cause and the cure. */
int crag_net_open(const struct crag_net_config *config, struct crag_net **net, char *why,
		  size_t why_size);
void crag_net_close(struct crag_net *net);
/* For a restart: the GID table and the hops. The next crag_net_process brings them up to date. */
void crag_net_carry(struct crag_image *image, struct crag_net *net);
/* Gives the tap another MAC, unless that is NULL, and another MTU, unless that is 0. */
int crag_net_change_tap(struct crag_net *net, const uint8_t *mac, unsigned int mtu);

/*
 * Non-blocking; -1 for a shared interface. Each read or write is a struct virtio_net_hdr and a
 * frame. Any thread may use it.
 */
int crag_net_tap_fd(const struct crag_net *net);

/* When this is readable, call crag_net_process, which returns a mask of enum crag_net_change. */
int crag_net_event_fd(const struct crag_net *net);
unsigned int crag_net_process(struct crag_net *net);

const struct crag_net_link *crag_net_link(const struct crag_net *net);
/* Empty if the interface is not the device's. */
const char *crag_net_interface_name(const struct crag_net *net, unsigned int ifindex);
int crag_net_set_carrier(struct crag_net *net, bool on);

/*
 * As `ip address add`, without duplicate address detection. An IPv4 prefix is at most 32 bits.
 * The GID is listed on return; the next crag_net_process reports the change.
 */
int crag_net_add_address(struct crag_net *net, const struct crag_gid *address,
			 unsigned int prefix_length);
/* The same, but the GID is listed only by the next crag_net_process. */
int crag_net_add_address_unlisted(struct crag_net *net, const struct crag_gid *address,
				  unsigned int prefix_length);
/*
 * As `ip address delete`, but the other addresses of its subnet stay. The GID is listed until the
 * next crag_net_process.
 */
int crag_net_remove_address(struct crag_net *net, const struct crag_gid *address,
			    unsigned int prefix_length);

/*
 * NULL for an unused index. An entry keeps its index while its address lasts. Programs default to
 * index 0, so it is kept for an address that is not link-local. Index 3 repeats such an address,
 * and so does the last index once the highest entry in use is of another kind.
 */
const struct crag_net_gid *crag_net_gid(const struct crag_net *net, unsigned int index);

/*
 * `client` is a client's connection. If its network namespace has an interface on the device's, the
 * next crag_net_process lists that one's addresses too.
 */
void crag_net_meet(struct crag_net *net, int client);

/*
 * The next hop from the GID at `index` to `destination`, shared by all who ask for the same. It is
 * kept current, and its neighbour alive, until the last of them puts it back. Returns -ENETUNREACH
 * if no route leads there through the GID's interface, and -ENODATA for an unused index.
 * A multicast destination is ready at once. If the source address goes, the hop has no route.
 * RoCE v1 has no route through a gateway. Closing the device frees every hop.
 */
int crag_net_hop_get(struct crag_net *net, unsigned int index, const struct crag_gid *destination,
		     struct crag_hop **hop);
void crag_net_hop_put(struct crag_net *net, struct crag_hop *hop);

/* The same hop if somebody has it, or else NULL. The caller gets no share in it. */
struct crag_hop *crag_net_hop_find(const struct crag_net *net, unsigned int index,
				   const struct crag_gid *destination);
/* Visits each hop to one other host. `index` is that of its source. */
typedef void crag_hop_visitor(void *context, struct crag_hop *hop, unsigned int index,
			      const struct crag_gid *destination);
void crag_net_visit_peers(struct crag_net *net, crag_hop_visitor *visit, void *context);

/* Whether a destination is the device itself. With `hairpin`, a hop's state does not tell. */
bool crag_net_is_local(const struct crag_net *net, unsigned int index,
		       const struct crag_gid *destination);
bool crag_net_hop_is_local(const struct crag_net *net, const struct crag_hop *hop);

/*
 * The GID index that the kernel would send from to reach `destination`, of the given RoCE version.
 * Returns -ENETUNREACH if the route leaves by an interface that is not this device's, and
 * -EADDRNOTAVAIL if the kernel's choice of source is not in the table.
 */
int crag_net_source_for(struct crag_net *net, const struct crag_gid *destination, bool roce_v1);

/*
 * Joins a group on the interface through the kernel, so that IGMP or MLD goes out. Returns a
 * descriptor; closing it leaves the group.
 */
int crag_net_join(struct crag_net *net, const struct crag_gid *group);
/* The same, on the interface of a GID. */
int crag_net_join_on(unsigned int ifindex, const struct crag_gid *group);
