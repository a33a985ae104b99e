/* SPDX-License-Identifier: BSD-3-Clause */
/* GIDs, and the next hop towards one. */
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* An IPv6 address, or an IPv4 address as ::ffff:a.b.c.d. */
struct crag_gid {
	_Alignas(4) uint8_t raw[16];
};

#define CRAG_GID_TEXT_MAX INET6_ADDRSTRLEN
#define CRAG_NO_VLAN 0xffff

static inline bool
crag_gid_is_ipv4(const struct crag_gid *gid)
{
	return !memcmp(gid->raw, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
}

static inline bool
crag_gid_is_multicast(const struct crag_gid *gid)
{
	return crag_gid_is_ipv4(gid) ? (gid->raw[12] & 0xf0) == 0xe0 : gid->raw[0] == 0xff;
}

static inline bool
crag_gid_equal(const struct crag_gid *a, const struct crag_gid *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline struct crag_gid
crag_gid_from_ipv4(const void *address)
{
	struct crag_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};

	memcpy(gid.raw + 12, address, 4);
	return gid;
}

/* Writes an IPv4 GID as a plain dotted address. Returns `text`. */
const char *crag_gid_format(const struct crag_gid *gid, char text[CRAG_GID_TEXT_MAX]);

#define CRAG_NET_GIDS 128

/* An entry of the device's GID table. */
struct crag_net_gid {
	struct crag_gid gid;
	unsigned int
		ifindex; /* of the device's interface or one on it; for a pod's, of its parent */
	uint16_t vlan;	 /* or CRAG_NO_VLAN */
	bool roce_v1;
	bool in_pod; /* the interface is in another network namespace */
	uint8_t prefix_length;
	uint8_t mac[6];
};

enum crag_hop_state {
	CRAG_HOP_RESOLVING,
	CRAG_HOP_NO_ROUTE,
	CRAG_HOP_NO_NEIGHBOUR,
	CRAG_HOP_READY,
	CRAG_HOP_LOCAL, /* the destination is an address of this device */
};

/*
 * One word, so that engines read it whole while the control thread follows the kernel: the MAC
 * address in the low 48 bits, first byte highest, and the state above it.
 */
struct crag_hop {
	_Atomic uint64_t word;
	/* The host there has announced a restart. Until then its silence costs a QP no retry. */
	_Atomic uint64_t away_until;
	uint64_t waits_until; /* it has granted this host the same. For the control thread */
};

static inline uint64_t
crag_hop_word(enum crag_hop_state state, const uint8_t mac[6])
{
	uint64_t word = state;

	for (int i = 0; i < 6; i++)
		word = word << 8 | mac[i];
	return word;
}

static inline uint64_t
crag_hop_load(const struct crag_hop *hop)
{
	return atomic_load_explicit(&hop->word, memory_order_relaxed);
}

static inline enum crag_hop_state
crag_hop_state(uint64_t word)
{
	return (enum crag_hop_state)(word >> 48);
}
