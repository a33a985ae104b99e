/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes over a DPDK ethdev. Only the control thread calls these; engines then use their own queues
 * with rte_eth_rx_burst and rte_eth_tx_burst.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rte_mempool;

struct crag_port_config {
	uint16_t id;
	unsigned int mtu;    /* 0 for CRAG_PORT_DEFAULT_MTU */
	unsigned int queues; /* wanted, one for each engine */
	/* Buffers that the caller may hold at once, besides those in the port's own rings. */
	unsigned int spare_buffers;
	/* NULL for the port's own, or one derived from it where a kernel interface has that. */
	const uint8_t *mac;
};

#define CRAG_PORT_DEFAULT_MTU 1500

struct crag_port {
	uint16_t id;
	unsigned int mtu;
	unsigned int queues; /* pairs of them: from 1 to what was wanted */
	int socket;
	uint8_t mac[6];
	const char *driver;
	char name[64];
	/* Every buffer holds a whole frame, and never less than the largest RoCE frame. */
	struct rte_mempool *pool;
	/*
	 * NULL, unless the driver cannot receive into buffers that large. These hold only a frame
	 * of the MTU, and the driver copies what it sends into them, so send nothing longer.
	 */
	struct rte_mempool *driver_pool;
	bool ipv4_checksum; /* the NIC fills it in for RTE_MBUF_F_TX_IP_CKSUM */
	bool rss;	    /* the NIC spreads UDP over the queues */
	bool promiscuous;   /* its filters could not be set, so frames for others arrive too */
	const struct crag_port_quirks *quirks;
	char kernel_interface[16]; /* of a driver that sits on one, else empty */
};

struct crag_port_link {
	bool up;
	uint32_t speed_mbps; /* 0 if unknown */
};

/* Configures and starts the port. On failure `why` names the cause and the cure. */
int crag_port_open(const struct crag_port_config *config, struct crag_port *port, char *why,
		   size_t why_size);
/* No engine may be using the port. The ethdev is released, and the pool freed. */
void crag_port_close(struct crag_port *port);

/* Does not wait. */
struct crag_port_link crag_port_link(const struct crag_port *port);
