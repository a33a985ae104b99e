/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of drivers/xdp share. Each receive queue of the interface has a socket, and the
 * port's queue N serves every socket whose number leaves the remainder N.
 *
 * The sockets' memory is the pool itself, and the kernel copies frames into it. In zero-copy mode
 * all of the host's traffic would pass through that memory, and stop whenever the daemon does.
 */
#pragma once

#include <xdp/xsk.h>

#include "kernel/runs.h"
#include "xdp/program.h"
#include "xdp/xdp.h"

/* Both came with Linux 6.6, for frames that take several chunks. */
#ifndef XDP_USE_SG
#define XDP_USE_SG (1 << 4)
#define XDP_PKT_CONTD (1 << 0)
#endif

/* The kernel takes no more than a page for a chunk, and leaves room in front of what it receives.
 */
#define XDP_CHUNK 4096u
#define XDP_HEADROOM 256u

/* The `port` of a buffer that a socket has been given. */
#define XDP_IN_KERNEL 0xfffe

struct xdp_socket {
	_Alignas(RTE_CACHE_LINE_SIZE) struct xsk_socket *handle;
	struct xsk_ring_cons rx;
	struct xsk_ring_prod fill;
	struct xsk_ring_cons completions; /* unused, but the kernel insists on it */
	unsigned int depth;		  /* how many buffers it should have for receiving */
	unsigned int lacking;		  /* of those */
};

struct xdp {
	struct xdp_program program;
	struct xsk_umem *umem;
	uint8_t *base;
	bool chains; /* a frame may take several chunks */
	unsigned int first_depth;
	unsigned int late_buffers; /* left for the queues that the interface gets after the start */
	unsigned int first;
	unsigned int most;
	_Atomic unsigned int count; /* of sockets that engines may use */
	uint64_t next_look;	    /* at the interface's queues, in timer cycles */
	int reservation;	    /* a UDP socket, or -1 */
	bool stripped_vlans;	    /* as the NIC did before Crag stopped it */
	struct {
		_Alignas(RTE_CACHE_LINE_SIZE) unsigned int turn; /* the socket to look at first */
		struct crag_sender sender;
	} queue[CRAG_MAX_ENGINES];
	struct xdp_socket sockets[];
};

/* release.c: closes the sockets, and returns their buffers to the pool. No engine may run. */
void crag_xdp_release(struct crag_kernel_port *port);

/* Gives the socket the buffers that it lacks. Returns false if the pool is empty. */
bool crag_xdp_refill(struct crag_kernel_port *port, struct xdp_socket *socket);

unsigned int crag_xdp_receive(struct crag_kernel_port *port, unsigned int queue,
			      struct rte_mbuf **frames, unsigned int room);
int crag_xdp_open_sender(struct crag_sender *sender, unsigned int ifindex);
unsigned int crag_xdp_transmit(struct crag_kernel_port *port, unsigned int queue,
			       struct rte_mbuf **frames, unsigned int count);
bool crag_xdp_is_backed_up(const struct crag_kernel_port *port, unsigned int queue);
