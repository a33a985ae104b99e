/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends each run of like frames as one datagram, which the kernel or the NIC cuts up again. The
 * packets of a run get the IPv4 IDs 0, 1, 2, ..., and their ICRCs are changed to match. For an
 * engine.
 */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "kernel/driver.h"
#include "roce/wire/packet.h"

#define CRAG_IPV4_ID 4 /* offsets in the header */
#define CRAG_IPV4_CHECKSUM 10

/* Small enough that frames wait with the engine, before a queueing discipline drops them. */
#define CRAG_SEND_BUFFER (256 << 10)

struct crag_run {
	struct crag_packet first;
	/* All in front of the BTH, without the lengths, the ID and the checksum. */
	uint8_t headers[CRAG_ETH_LEN + CRAG_VLAN_LEN + CRAG_GRH_LEN + CRAG_UDP_LEN];
	uint8_t l3; /* offsets in those */
	uint8_t bth;
	uint32_t count;
	uint32_t segment; /* the size of each packet from its BTH on; the last may be shorter */
	uint32_t bytes;	  /* of them all */
	/* Room for what the message points to. */
	struct sockaddr_in6 to;
	_Alignas(struct cmsghdr) uint8_t extra[160];
};

struct crag_sender {
	int sock;
	uint16_t source_port; /* that the socket gives every packet, or 0 if they keep their own */
	uint64_t singles;     /* how many frames are to be sent one by one, before the next run */
	/*
	 * Completes the message, whose vector has the packets from their BTHs on. One more element
	 * may be put in front.
	 */
	void (*address)(const struct crag_kernel_port *port, struct crag_run *run,
			struct msghdr *message);
	int refusal; /* the errno which means that the kernel cannot cut a run up */
};

/*
 * Sizes SO_SNDBUF or SO_RCVBUF, which Linux doubles. Without CAP_NET_ADMIN, net.core.wmem_max and
 * rmem_max are the limits.
 */
void crag_socket_set_buffer(int sock, int kind, int size);

/* As the driver's `transmit`. */
unsigned int crag_runs_send(struct crag_kernel_port *port, unsigned int queue,
			    struct crag_sender *sender, struct rte_mbuf **frames,
			    unsigned int count);
