/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the NIC for the checksums and the segmentation of raw frames. */
#include <rte_ethdev.h>

#include "datapath/io/private.h"
#include "datapath/raw/inet.h"

/* The buffer holds at least the headers, which the worker has checked. */
static void
describe_headers(const struct crag_port *port, struct rte_mbuf *buffer, uint16_t mss)
{
	uint8_t *bytes = rte_pktmbuf_mtod(buffer, uint8_t *);
	struct crag_inet inet = crag_inet_dissect(bytes, buffer->data_len);

	buffer->l2_len = inet.l3;
	buffer->l3_len = inet.l4 - inet.l3;
	buffer->l4_len = inet.payload - inet.l4;
	buffer->tso_segsz = mss;
	buffer->ol_flags =
		(inet.version == 4 ? RTE_MBUF_F_TX_IPV4 : RTE_MBUF_F_TX_IPV6) |
		(inet.protocol == IPPROTO_TCP ? RTE_MBUF_F_TX_TCP_CKSUM : RTE_MBUF_F_TX_UDP_CKSUM);
	crag_inet_seed_transport(bytes, &inet, mss);
	if (!mss)
		return;
	buffer->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
	buffer->data_len = buffer->pkt_len = inet.payload;
	if (inet.version == 4 && port->ipv4_checksum) {
		buffer->ol_flags |= RTE_MBUF_F_TX_IP_CKSUM;
		rte_pktmbuf_mtod_offset(buffer, struct rte_ipv4_hdr *, inet.l3)->hdr_checksum = 0;
	} else {
		crag_inet_sum_network(bytes, &inet);
	}
}

struct rte_mbuf *
crag_io_offload(struct crag_io *io, struct rte_mbuf *buffer, const struct crag_frame *frame)
{
	const struct crag_port *port = io->device->port;
	struct crag_worker *worker = &io->worker;
	struct rte_mbuf *head = io->chain ?: buffer;
	bool more = frame->egress & CRAG_EGRESS_MORE;

	if (head == buffer) {
		describe_headers(port, buffer, more ? frame->mss : 0);
	} else {
		buffer->data_len = frame->end;
		rte_pktmbuf_lastseg(head)->next = buffer;
		head->nb_segs++;
		head->pkt_len += buffer->data_len;
	}
	io->chain = more ? head : NULL;
	if (more)
		return NULL;
	if (!rte_eth_tx_prepare(port->id, io->index % port->queues, &head, 1)) {
		CRAG_COUNT(worker, drop_offload_refused);
		rte_pktmbuf_free(head);
		return NULL;
	}
	CRAG_COUNT_N(worker, tx_nic_large_sends, head->nb_segs > 1);
	CRAG_COUNT(worker, tx_packets);
	CRAG_COUNT_N(worker, tx_bytes, head->pkt_len);
	return head;
}
