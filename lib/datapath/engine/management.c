/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's own traffic: the connection manager's MADs, and RARP announcements. */
#include <errno.h>

#include <rte_arp.h>

#include "datapath/engine/private.h"
#include "roce/wire/build.h"

int
crag_engines_mad_fd(const struct crag_engines *all)
{
	return all->io.mads_wake;
}

bool
crag_engines_next_mad(struct crag_engines *all, struct crag_cm_datagram *datagram)
{
	return crag_io_next_mad(&all->io, datagram);
}

int
crag_engines_loop_mad(struct crag_engines *all, const struct crag_cm_datagram *datagram)
{
	return crag_io_queue_mad(&all->io, datagram) ? 0 : -ENOBUFS;
}

static uint16_t
build_frame(uint8_t *frame, const struct crag_route *route, uint64_t hop, uint32_t psn,
	    const uint8_t *mad)
{
	const uint32_t length = CRAG_BTH_LEN + CRAG_DETH_LEN + CRAG_MAD_SIZE;
	struct crag_bth header = {
		.qpn = CRAG_MAD_QPN, .psn = psn, .opcode = CRAG_UD | CRAG_SEND_ONLY};
	uint8_t *bth = frame + route->bth, *deth = bth + CRAG_BTH_LEN;

	crag_route_write(route, hop, frame, length + CRAG_ICRC_LEN);
	crag_put_bth(bth, header, CRAG_PKEY, 0);
	crag_put_deth(deth, CRAG_MAD_QKEY, CRAG_MAD_QPN);
	memcpy(deth + CRAG_DETH_LEN, mad, CRAG_MAD_SIZE);
	crag_packet_seal(frame + route->l3, route->network, route->bth - route->l3 + length);
	return route->bth + length + CRAG_ICRC_LEN;
}

int
crag_engines_send_mad(struct crag_engines *all, const struct crag_route *route, uint64_t hop,
		      const uint8_t *mad)
{
	struct rte_ring *outbox = all->engine[0]->io.outbox;
	struct rte_mbuf *frame = rte_pktmbuf_alloc(all->config.port->pool);

	if (!frame)
		return -ENOBUFS;

	uint16_t length =
		build_frame(rte_pktmbuf_mtod(frame, uint8_t *), route, hop, all->mad_psn++, mad);

	frame->pkt_len = frame->data_len = length;
	/* A client that ends may leave thousands of connections at once. */
	if (rte_ring_full(outbox))
		crag_engines_flush(all);
	if (rte_ring_enqueue(outbox, frame)) {
		rte_pktmbuf_free(frame);
		return -ENOBUFS;
	}
	crag_io_wake(&all->io, 0);
	crag_counter_add(&all->control_counters, CRAG_COUNTER_tx_packets, 1);
	crag_counter_add(&all->control_counters, CRAG_COUNTER_tx_bytes, length);
	return 0;
}

/* A RARP request, which needs no IP address and which hosts ignore. */
void
crag_engines_announce(struct crag_engines *all, const uint8_t mac[6])
{
	const size_t headers = sizeof(struct rte_ether_hdr) + sizeof(struct rte_arp_hdr);
	struct rte_ether_addr address;

	memcpy(address.addr_bytes, mac, sizeof(address.addr_bytes));

	struct rte_mbuf *frame = rte_net_make_rarp_packet(all->config.port->pool, &address);

	if (!frame)
		return;
	/* DPDK leaves the buffer's old bytes in the padding, and they may be a client's data. */
	memset(rte_pktmbuf_mtod_offset(frame, void *, headers), 0, frame->data_len - headers);
	if (rte_ring_enqueue(all->engine[0]->io.outbox, frame))
		rte_pktmbuf_free(frame);
	crag_io_wake(&all->io, 0);
}

/* A round takes one burst from the outbox, unless the port is full. */
void
crag_engines_flush(struct crag_engines *all)
{
	for (int i = 0;
	     i <= CRAG_OUTBOX_SIZE / CRAG_BURST && !rte_ring_empty(all->engine[0]->io.outbox); i++)
		crag_engines_wait(all);
	crag_engines_wait(all);
}

struct crag_counters *
crag_engines_control_counters(struct crag_engines *all)
{
	return &all->control_counters;
}
