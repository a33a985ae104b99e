/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of drivers/udp share. The engines deal in whole frames, so the driver takes the
 * headers off what it sends, and makes up those of what it receives. The ICRC covers two fields
 * that the kernel chooses: the UDP source port and the IPv4 ID.
 */
#pragma once

#include "kernel/runs.h"
#include "roce/wire/route.h"
#include "udp/udp.h"

#define UDP_BATCH 32
#define UDP_MAX_DATAGRAM 65536

union udp_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct udp_control {
	_Alignas(struct cmsghdr) char bytes[192];
};

/* Datagrams that have been read. With receive offload each is a run of packets. */
struct udp_inbox {
	unsigned int count;
	unsigned int next;
	unsigned int offset;  /* of the next packet in that datagram */
	unsigned int segment; /* the size of its packets */
	unsigned int packets; /* how many the last datagram had */
	struct crag_route headers;
	struct mmsghdr messages[UDP_BATCH];
	struct iovec places[UDP_BATCH];
	union udp_address sources[UDP_BATCH];
	struct udp_control controls[UDP_BATCH];
	/* The padding keeps the datagrams' first lines out of each other's cache sets. */
	uint8_t bytes[UDP_BATCH][UDP_MAX_DATAGRAM + 4 * RTE_CACHE_LINE_SIZE];
};

struct udp_queue {
	struct crag_sender sender;
	struct udp_inbox inbox;
};

struct udp_addresses {
	unsigned int count;
	struct crag_net_gid list[CRAG_NET_GIDS];
};

struct udp {
	const struct udp_addresses *_Atomic addresses; /* one of `tables` */
	struct udp_addresses tables[2];
	struct udp_queue queue[];
};

unsigned int crag_udp_receive(struct crag_kernel_port *port, unsigned int queue,
			      struct rte_mbuf **frames, unsigned int room);
void crag_udp_address(const struct crag_kernel_port *port, struct crag_run *run,
		      struct msghdr *message);
unsigned int crag_udp_transmit(struct crag_kernel_port *port, unsigned int queue,
			       struct rte_mbuf **frames, unsigned int count);
