/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends through a packet socket. AF_XDP would take each frame through the kernel by itself, and
 * past the queueing discipline that shares the link with the host's own traffic.
 */
#include <errno.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>

#include <rte_ip.h>

#include "xdp/private.h"

/* Linux 6.2 */
#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

#define UDP_CHECKSUM 6

/* Gives the headers of one long datagram. The kernel goes on from the pseudo-header's sum. */
static void
describe_run(const struct crag_run *run, struct virtio_net_hdr *offloads, uint8_t *headers)
{
	uint8_t *l3 = headers + run->l3, *udp = headers + run->bth - CRAG_UDP_LEN;
	uint16_t sum;

	*offloads = (struct virtio_net_hdr){.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
					    .gso_type = VIRTIO_NET_HDR_GSO_UDP_L4,
					    .hdr_len = run->bth,
					    .gso_size = run->segment,
					    .csum_start = run->bth - CRAG_UDP_LEN,
					    .csum_offset = UDP_CHECKSUM};
	memcpy(headers, run->headers, run->bth);
	crag_put16(udp + 4, CRAG_UDP_LEN + run->bytes);
	if (run->first.network == CRAG_NET_IPV4) {
		struct rte_ipv4_hdr *ip = (void *)l3;

		crag_put16(l3 + 2, CRAG_IPV4_LEN + CRAG_UDP_LEN + run->bytes);
		ip->hdr_checksum = rte_ipv4_cksum(ip);
		sum = rte_ipv4_phdr_cksum(ip, 0);
	} else {
		crag_put16(l3 + 4, CRAG_UDP_LEN + run->bytes);
		sum = rte_ipv6_phdr_cksum((void *)l3, 0);
	}
	memcpy(udp + UDP_CHECKSUM, &sum, sizeof(sum));
}

static void
address(const struct crag_kernel_port *port, struct crag_run *run, struct msghdr *message)
{
	struct virtio_net_hdr *offloads = (void *)run->extra;
	uint8_t *headers = (uint8_t *)(offloads + 1);

	(void)port;
	if (run->count > 1) {
		describe_run(run, offloads, headers);
	} else {
		*offloads = (struct virtio_net_hdr){.hdr_len = run->bth};
		memcpy(headers, run->first.bth - run->bth, run->bth);
	}
	*--message->msg_iov = (struct iovec){offloads, sizeof(*offloads) + run->bth};
	message->msg_iovlen++;
}

/* With protocol 0 the socket receives nothing. */
int
crag_xdp_open_sender(struct crag_sender *sender, unsigned int ifindex)
{
	const struct sockaddr_ll link = {.sll_family = AF_PACKET, .sll_ifindex = (int)ifindex};
	int sock = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	*sender = (struct crag_sender){.sock = sock, .address = address, .refusal = EINVAL};
	if (sock < 0 || setsockopt(sock, SOL_PACKET, PACKET_VNET_HDR, &(int){1}, sizeof(int)) ||
	    bind(sock, (const struct sockaddr *)&link, sizeof(link)))
		return -errno;
	crag_socket_set_buffer(sock, SO_SNDBUF, CRAG_SEND_BUFFER);
	return 0;
}

unsigned int
crag_xdp_transmit(struct crag_kernel_port *port, unsigned int queue, struct rte_mbuf **frames,
		  unsigned int count)
{
	struct xdp *xdp = port->own;

	return crag_runs_send(port, queue, &xdp->queue[queue].sender, frames, count);
}
