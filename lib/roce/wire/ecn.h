/* SPDX-License-Identifier: BSD-3-Clause */
/* The traffic class of an IP header, and the ECN field in its low bits. Any thread. */
#pragma once

#include <stdbool.h>

#include "roce/wire/headers.h"

#define CRAG_ECN_MASK 3
#define CRAG_ECN_CAPABLE 2 /* ECT(0) */
#define CRAG_ECN_MARKED 3

static inline uint8_t
crag_traffic_class(const uint8_t *l3, enum crag_network network)
{
	return network == CRAG_NET_IPV4 ? l3[1] : crag_get16(l3) >> 4;
}

/* Keeps IPv4's checksum right. The ICRC does not cover the class. */
static inline void
crag_set_traffic_class(uint8_t *l3, enum crag_network network, uint8_t class)
{
	if (network != CRAG_NET_IPV4) {
		crag_put16(l3, (crag_get16(l3) & 0xf00f) | class << 4);
		return;
	}

	uint32_t sum = (uint16_t)~crag_get16(l3 + 10) + (uint16_t)~l3[1] + class;

	sum = (sum & 0xffff) + (sum >> 16);
	crag_put16(l3 + 10, ~(sum + (sum >> 16)));
	l3[1] = class;
}

/* Marks a frame as a congested switch does. Returns false if it is not ECN-capable IP. */
static inline bool
crag_ecn_mark(uint8_t *frame, uint32_t length)
{
	if (length < CRAG_ETH_LEN + CRAG_VLAN_LEN + CRAG_IPV4_LEN)
		return false;

	uint8_t *l3 = frame + CRAG_ETH_LEN;

	if (crag_get16(l3 - 2) == CRAG_ETHERTYPE_VLAN)
		l3 += CRAG_VLAN_LEN;

	uint16_t type = crag_get16(l3 - 2);
	enum crag_network network = type == CRAG_ETHERTYPE_IPV4 ? CRAG_NET_IPV4 : CRAG_NET_IPV6;
	uint8_t class = crag_traffic_class(l3, network);

	if ((type != CRAG_ETHERTYPE_IPV4 && type != CRAG_ETHERTYPE_IPV6) ||
	    !(class & CRAG_ECN_MASK))
		return false;
	crag_set_traffic_class(l3, network, class | CRAG_ECN_MARKED);
	return true;
}
