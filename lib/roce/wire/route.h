/* SPDX-License-Identifier: BSD-3-Clause */
/* The header template of a QP or an address handle: all that comes before the BTH. */
#pragma once

#include "roce/wire/packet.h"

struct crag_route_config {
	struct crag_gid source;
	struct crag_gid destination;
	const struct crag_hop *hop;
	uint8_t source_mac[6];
	uint16_t vlan; /* or CRAG_NO_VLAN */
	uint32_t flow_label;
	uint32_t entropy; /* picks the UDP source port where there is no flow label */
	uint8_t priority; /* in the VLAN tag */
	uint8_t traffic_class;
	uint8_t hop_limit;
	bool roce_v1;
};

struct crag_route {
	uint8_t bytes[80];
	const struct crag_hop *hop;
	uint32_t ipv4_sum; /* of the header with no length */
	uint16_t vlan;
	uint8_t network;
	uint8_t l3; /* offsets in the frame */
	uint8_t bth;
	bool multicast;
};

void crag_route_init(struct crag_route *route, const struct crag_route_config *config);

void crag_route_set_class(struct crag_route *route, uint8_t traffic_class);

/* Changes nothing in a route that has no VLAN. */
static inline void
crag_route_set_priority(struct crag_route *route, uint8_t priority)
{
	if (route->l3 > CRAG_ETH_LEN)
		crag_put16(route->bytes + 14, (priority & 7) << 13 | route->vlan);
}

/* Changes the UDP source port of a RoCE v2 route. A second call with the same path undoes it. */
static inline void
crag_route_toggle_path(struct crag_route *route, uint8_t path)
{
	route->bytes[route->bth - CRAG_UDP_LEN + 1] ^= path;
}

/* Writes the headers of a packet that has `length` bytes from its BTH to the end of its ICRC. */
static inline void
crag_route_write(const struct crag_route *route, uint64_t hop, uint8_t *frame, uint32_t length)
{
	uint8_t *l3 = frame + route->l3;

	memcpy(frame, route->bytes, sizeof(route->bytes));
	crag_put32(frame, hop >> 16);
	crag_put16(frame + 4, hop);
	if (route->network == CRAG_NET_IPV4) {
		uint32_t total = CRAG_IPV4_LEN + CRAG_UDP_LEN + length;
		uint32_t sum = route->ipv4_sum + total;

		crag_put16(l3 + 2, total);
		crag_put16(l3 + 10, ~(sum + (sum >> 16)));
		crag_put16(l3 + CRAG_IPV4_LEN + 4, CRAG_UDP_LEN + length);
	} else if (route->network == CRAG_NET_IPV6) {
		crag_put16(l3 + 4, CRAG_UDP_LEN + length);
		crag_put16(l3 + CRAG_GRH_LEN + 4, CRAG_UDP_LEN + length);
	} else {
		crag_put16(l3 + 4, length);
	}
}

/* Whether the packet came from this route's destination to its source. */
static inline bool
crag_route_is_from_peer(const struct crag_route *route, const struct crag_packet *packet)
{
	const uint8_t *ours = route->bytes + route->l3, *theirs = packet->l3;

	/* Compared together, these two would be one load that must wait for both stores. */
	if (packet->network != route->network)
		return false;
	if (route->network == CRAG_NET_IPV4 ? memcmp(ours + 12, theirs + 16, 4) != 0 ||
						      memcmp(ours + 16, theirs + 12, 4) != 0
					    : memcmp(ours + 8, theirs + 24, 16) != 0 ||
						      memcmp(ours + 24, theirs + 8, 16) != 0)
		return false;
	return packet->vlan == route->vlan;
}
