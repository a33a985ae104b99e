/* SPDX-License-Identifier: BSD-3-Clause */
/* The control messages and limits of raw packet QPs, their flows and their large sends. */
#pragma once

#include "abi/control.h"

#define CRAG_MAX_FLOWS 1024u
#define CRAG_MAX_TSO (1u << 17)
#define CRAG_MAX_TSO_HEADER 256u
#define CRAG_MAX_RSS_TABLE 128u
#define CRAG_RSS_KEY_LEN 40
/* Of enum ibv_rx_hash_fields: both addresses of IPv4 and IPv6, both ports of TCP and UDP. */
#define CRAG_RSS_FIELDS 0xffu

/* What a flow can tell frames by. All is in network order, and zero where the frame lacks it. */
struct crag_flow_fields {
	uint8_t dst_mac[6];
	uint8_t src_mac[6];
	uint16_t ether_type; /* behind the VLAN tag */
	uint16_t vlan_tag;
	uint8_t src_ip[16]; /* an IPv4 address takes the first four bytes */
	uint8_t dst_ip[16];
	uint32_t flow_label;
	uint16_t src_port;
	uint16_t dst_port;
	uint8_t ip_version;
	uint8_t protocol;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t ip_flags;
	uint8_t port_protocol; /* `protocol`, if the frame has a whole TCP or UDP header */
	uint8_t reserved[2];
};

/* A frame that matches goes to the queue that its Toeplitz hash selects. */
struct crag_flow_request {
	uint32_t qp;
	uint32_t type;
	uint32_t flags;
	uint32_t priority;
	struct crag_flow_fields value;
	struct crag_flow_fields mask;
	uint32_t hash_fields;
	uint8_t hash_key[CRAG_RSS_KEY_LEN];
	uint32_t queue_count;		     /* a power of two */
	uint32_t queues[CRAG_MAX_RSS_TABLE]; /* handles of raw packet QPs */
};
static_assert(sizeof(struct crag_flow_request) <= CRAG_MSG_MAX_BODY, "ABI");
