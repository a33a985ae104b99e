/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout of RoCE's headers, and unaligned big-endian access to their fields. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum crag_network {
	CRAG_NET_IPV4,
	CRAG_NET_IPV6,
	CRAG_NET_GRH, /* RoCE v1 */
};

#define CRAG_ETHERTYPE_IPV4 0x0800
#define CRAG_ETHERTYPE_VLAN 0x8100
#define CRAG_ETHERTYPE_IPV6 0x86dd
#define CRAG_ETHERTYPE_ROCE_V1 0x8915
#define CRAG_UDP_PORT 4791
#define CRAG_GRH_NEXT_HEADER 0x1b

#define CRAG_ETH_LEN 14
#define CRAG_VLAN_LEN 4
#define CRAG_IPV4_LEN 20
#define CRAG_GRH_LEN 40 /* and IPv6's header */
#define CRAG_UDP_LEN 8
#define CRAG_BTH_LEN 12
#define CRAG_DETH_LEN 8
#define CRAG_XRCETH_LEN 4
#define CRAG_RETH_LEN 16
#define CRAG_ATOMICETH_LEN 28
#define CRAG_MASKS_LEN 16
#define CRAG_AETH_LEN 4
#define CRAG_ATOMICACK_LEN 8
#define CRAG_IMM_LEN 4 /* and the invalidate header */
#define CRAG_PROBE_LEN 16
#define CRAG_SACK_LEN 40
#define CRAG_ICRC_LEN 4
#define CRAG_MIN_FRAME 60
#define CRAG_MAX_MTU 4096

/* The most that a packet adds to its payload, within the link's MTU. */
#define CRAG_MAX_OVERHEAD                                                                          \
	(CRAG_GRH_LEN + CRAG_UDP_LEN + CRAG_BTH_LEN + CRAG_XRCETH_LEN + CRAG_RETH_LEN +            \
	 CRAG_IMM_LEN + CRAG_ICRC_LEN)
#define CRAG_MAX_FRAME (CRAG_ETH_LEN + CRAG_VLAN_LEN + CRAG_MAX_OVERHEAD + CRAG_MAX_MTU)

/* BTH: opcode, flags, P_Key (2), FECN and BECN, QPN (3), AckReq, PSN (3). */
#define CRAG_BTH_SOLICITED 0x80
#define CRAG_BTH_PAD_SHIFT 4
#define CRAG_BTH_VERSION_MASK 0x0f
#define CRAG_BTH_ACK_REQUEST 0x80000000u
#define CRAG_BTH_GENERATION_MASK 0x7f /* the reserved bits after AckReq: see selective.h */
#define CRAG_24_BITS 0xffffffu
#define CRAG_QPN_MULTICAST CRAG_24_BITS

/* The AETH's syndrome. Its top bit is reserved. */
#define CRAG_AETH_SYNDROME_MASK 0x7f
#define CRAG_AETH_KIND_MASK 0xe0
#define CRAG_AETH_ACK 0x00
#define CRAG_AETH_RNR 0x20
#define CRAG_AETH_NAK 0x60
#define CRAG_AETH_CODE_MASK 0x1f
#define CRAG_ACK_NO_CREDITS 0x1f
#define CRAG_NAK_SEQUENCE 0x60
#define CRAG_NAK_INVALID 0x61
#define CRAG_NAK_ACCESS 0x62
#define CRAG_NAK_OPERATION 0x63

/* The bytes from the start of the network header to the BTH. */
static inline unsigned int
crag_network_len(enum crag_network network)
{
	return network == CRAG_NET_IPV4	  ? CRAG_IPV4_LEN + CRAG_UDP_LEN
	       : network == CRAG_NET_IPV6 ? CRAG_GRH_LEN + CRAG_UDP_LEN
					  : CRAG_GRH_LEN;
}

#define CRAG_DEFINE_ACCESS(bits)                                                                   \
	static inline uint##bits##_t crag_get##bits(const uint8_t *at)                             \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		memcpy(&value, at, sizeof(value));                                                 \
		return be##bits##toh(value);                                                       \
	}                                                                                          \
	static inline void crag_put##bits(uint8_t *at, uint##bits##_t value)                       \
	{                                                                                          \
		value = htobe##bits(value);                                                        \
		memcpy(at, &value, sizeof(value));                                                 \
	}
CRAG_DEFINE_ACCESS(16)
CRAG_DEFINE_ACCESS(32)
CRAG_DEFINE_ACCESS(64)
