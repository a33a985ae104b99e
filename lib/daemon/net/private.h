/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of lib/daemon/net share. For the control thread only.
 *
 * A notification about a link, an address or a route only marks what is stale, and that is then
 * read again from the kernel. So a burst costs one reading, and lost notifications need no code
 * of their own.
 */
#pragma once

#include <net/if.h>

#include "daemon/net/hash.h"
#include "daemon/net/net.h"
#include "daemon/net/netlink.h"

#define MAX_INTERFACES 4096
#define MAX_PODS CRAG_NET_GIDS
/* So that one pod cannot fill the table. */
#define MAX_POD_ADDRESSES 8

enum stale {
	STALE_INTERFACES = 1 << 0, /* their addresses too */
	STALE_ROUTES = 1 << 1,
	STALE_NEIGHBOURS = 1 << 2,
	STALE_UNSETTLED_NEIGHBOURS = 1 << 3,
	STALE_DELETED_NEIGHBOURS = 1 << 4,
};

struct interface {
	unsigned int ifindex;
	unsigned int resolver; /* the interface on which its neighbours are resolved */
	uint16_t vlan;
	bool up;
	bool has_neighbours;
	uint8_t mac[6];
	char name[IF_NAMESIZE];
};

struct interfaces {
	unsigned int count;
	struct interface list[MAX_INTERFACES];
};

struct addresses {
	unsigned int count;
	struct crag_net_gid list[CRAG_NET_GIDS];
};

/* Another network namespace, which has had a client. */
struct pod {
	uint64_t cookie;
	int32_t id;
	unsigned int rest; /* ticks until it is read again */
	unsigned int count;
	struct crag_net_gid addresses[MAX_POD_ADDRESSES];
};

struct pods {
	unsigned int count;
	struct pod list[MAX_PODS];
	int32_t home; /* the id of the daemon's own namespace */
};

struct crag_net {
	int tap, epoll, timer;
	bool ticking, roce_v1, hairpin, uses_ip_stack;
	unsigned int stale;   /* enum stale */
	unsigned int changes; /* enum crag_net_change, not yet reported */
	struct crag_net_link link;
	struct interfaces interfaces;
	struct crag_net_gid gids[CRAG_NET_GIDS]; /* unused where ifindex is 0 */
	struct pods pods;
	struct table hops, neighbours;
	struct netlink netlink;
};

struct hop {
	struct crag_hop shared;
	struct table_entry entry;
	unsigned int users;
	struct neighbour *neighbour; /* NULL if it needs none, or has no route */
	LIST_ENTRY(hop) sibling;
};

struct neighbour {
	struct table_entry entry; /* the path's interface and destination */
	LIST_HEAD(, hop) hops;
	uint64_t word;
	/* The kernel's entry needs no use, and a notification will tell when that changes. */
	bool settled;
	/* It was used since it was last known or deleted, so a failure is news. */
	bool asked;
	bool deleted;
};

struct route {
	unsigned int ifindex;
	bool has_gateway;
	struct crag_gid next, source;
};

/* net.c: runs the timer exactly while there is something for it to do. */
void crag_net_update_timer(struct crag_net *net);

/* tap.c */
int crag_tap_open(struct crag_net *net, const struct crag_net_config *config, char *why,
		  size_t why_size);

/* links.c */
int crag_links_read(struct crag_net *net);
bool crag_links_concern(const struct crag_net *net, const struct nlmsghdr *message);
const struct interface *crag_links_find(const struct crag_net *net, unsigned int ifindex);
/*
 * Describes the interface if it is a VLAN, macvlan or ipvlan on one of `parents`, and returns that
 * one. `home` is the id that the message gives the daemon's namespace, or -1 if it is of that one.
 */
const struct interface *crag_link_read_child(const struct nlmsghdr *message,
					     const struct interfaces *parents, int32_t home,
					     struct interface *child);

/* pods.c: call it each tick. It reads their addresses again, and returns whether those have
 * changed. */
bool crag_pods_read(struct crag_net *net);

/* gids.c: fills in the address, unless the message has none that can be a GID. */
bool crag_gid_read_address(const struct nlmsghdr *message, struct crag_net_gid *entry);
int crag_gids_read(struct crag_net *net);
/* An `ifindex` of 0 finds the address on any interface. Returns the index, or -1. */
int crag_gids_find(const struct crag_net *net, const struct crag_gid *gid, unsigned int ifindex,
		   bool roce_v1);

/* routes.c: whether the path ends at an address of the device. */
bool crag_route_is_local(const struct crag_net *net, const struct path *path);
/* Returns -ENETUNREACH if the path's interface does not lead there. */
int crag_route_find(struct crag_net *net, const struct path *path, struct route *route);

/* hops.c */
int crag_hops_resolve(struct crag_net *net);
void crag_hops_free(struct crag_net *net);

/* neighbours.c: an attached hop's word follows its neighbour. */
int crag_neighbour_attach(struct crag_net *net, struct hop *hop, const struct crag_gid *address);
void crag_neighbour_detach(struct crag_net *net, struct hop *hop);
void crag_neighbours_notice(struct crag_net *net, const struct nlmsghdr *message);
void crag_neighbours_refresh(struct crag_net *net, unsigned int stale);

static inline uint64_t
bare_word(enum crag_hop_state state)
{
	return crag_hop_word(state, (const uint8_t[6]){0});
}

static inline void
hop_store(struct hop *hop, uint64_t word)
{
	/* Engines read the line for every packet, so leave it in their caches if nothing changed.
	 */
	if (crag_hop_load(&hop->shared) != word)
		atomic_store_explicit(&hop->shared.word, word, memory_order_relaxed);
}

static inline bool
gid_is_ipv6_link_local(const struct crag_gid *gid)
{
	return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}
