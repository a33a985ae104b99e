/* SPDX-License-Identifier: BSD-3-Clause */
/* QP 1: carries the connection manager's datagrams between the engines and the control thread. */
#include <errno.h>
#include <sys/eventfd.h>

#include "datapath/engine/private.h"

#define PKEY_BASE_MASK 0x7fff

static bool
enqueue(struct crag_engines *all, const struct crag_cm_datagram *datagram)
{
	if (rte_ring_enqueue_elem(all->mads, (void *)datagram, sizeof(*datagram)))
		return false;
	/* Pairs with the exchange before the control thread's last look at the ring. */
	if (!atomic_exchange(&all->mads_announced, true))
		eventfd_write(all->mads_wake, 1);
	return true;
}

/* Only a connection manager sends from QP 1; any program may send to it. */
void
crag_engine_take_mad(struct crag_engine *engine, const struct crag_packet *packet)
{
	struct crag_worker *worker = &engine->worker;
	const uint8_t *deth = packet->bth + CRAG_BTH_LEN;

	if (!crag_packet_intact(packet)) {
		CRAG_COUNT(worker, rx_icrc_encapsulated);
	} else if ((crag_get16(packet->bth + 2) & PKEY_BASE_MASK) != (CRAG_PKEY & PKEY_BASE_MASK)) {
		CRAG_COUNT(worker, drop_pkey);
	} else if (packet->opcode != (CRAG_UD | CRAG_SEND_ONLY)) {
		CRAG_COUNT(worker, drop_qp_type);
	} else if (crag_get32(deth) != CRAG_MAD_QKEY) {
		CRAG_COUNT(worker, drop_qkey);
	} else if (packet->size != CRAG_MAD_SIZE ||
		   (crag_get32(deth + 4) & CRAG_24_BITS) != CRAG_MAD_QPN) {
		CRAG_COUNT(worker, drop_mad_malformed);
	} else if (!crag_datagram_is_ours(worker, packet)) {
		CRAG_COUNT(worker, drop_address);
	} else {
		struct crag_cm_datagram datagram = {
			.source = crag_packet_source(packet),
			.destination = crag_packet_destination(packet),
			.vlan = packet->vlan,
			.roce_v1 = packet->network == CRAG_NET_GRH,
		};

		memcpy(datagram.bytes, packet->payload, CRAG_MAD_SIZE);
		if (!enqueue(engine->all, &datagram))
			CRAG_COUNT(worker, drop_mad_queue_full);
	}
}

int
crag_engines_mad_fd(const struct crag_engines *all)
{
	return all->mads_wake;
}

bool
crag_engines_next_mad(struct crag_engines *all, struct crag_cm_datagram *datagram)
{
	eventfd_t ignored;

	if (!rte_ring_sc_dequeue_elem(all->mads, datagram, sizeof(*datagram)))
		return true;
	eventfd_read(all->mads_wake, &ignored);
	atomic_exchange(&all->mads_announced, false);
	if (!rte_ring_empty(all->mads))
		eventfd_write(all->mads_wake, 1);
	return false;
}

int
crag_engines_loop_mad(struct crag_engines *all, const struct crag_cm_datagram *datagram)
{
	return enqueue(all, datagram) ? 0 : -ENOBUFS;
}

static uint16_t
build_frame(uint8_t *frame, const struct crag_route *route, uint64_t hop, uint32_t psn,
	    const uint8_t *mad)
{
	const uint32_t length = CRAG_BTH_LEN + CRAG_DETH_LEN + CRAG_MAD_SIZE;
	uint8_t *bth = frame + route->bth, *deth = bth + CRAG_BTH_LEN;

	crag_route_write(route, hop, frame, length + CRAG_ICRC_LEN);
	crag_put32(bth, (CRAG_UD | CRAG_SEND_ONLY) << 24 | CRAG_PKEY);
	crag_put32(bth + 4, CRAG_MAD_QPN);
	crag_put32(bth + 8, psn & CRAG_24_BITS);
	crag_put32(deth, CRAG_MAD_QKEY);
	crag_put32(deth + 4, CRAG_MAD_QPN);
	memcpy(deth + CRAG_DETH_LEN, mad, CRAG_MAD_SIZE);

	uint32_t icrc =
		crag_icrc.sum(frame + route->l3, route->network, route->bth - route->l3 + length);

	crag_put32(bth + length, __builtin_bswap32(icrc));
	return route->bth + length + CRAG_ICRC_LEN;
}

int
crag_engines_send_mad(struct crag_engines *all, const struct crag_route *route, uint64_t hop,
		      const uint8_t *mad)
{
	struct rte_ring *outbox = all->engine[0]->outbox;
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
	crag_engine_wake(all, 0);
	crag_counter_add(&all->control_counters, CRAG_COUNTER_tx_packets, 1);
	crag_counter_add(&all->control_counters, CRAG_COUNTER_tx_bytes, length);
	return 0;
}

/* A RARP request, which needs no IP address and which hosts ignore. */
void
crag_engines_announce(struct crag_engines *all, const uint8_t mac[6])
{
	static const uint8_t request[] = {0x80, 0x35, 0, 1, 0x08, 0, 6, 4, 0, 3};
	struct rte_mbuf *frame = rte_pktmbuf_alloc(all->config.port->pool);

	if (!frame)
		return;

	uint8_t *bytes = memset(rte_pktmbuf_mtod(frame, void *), 0, CRAG_MIN_FRAME);

	memset(bytes, 0xff, 6);
	bytes = mempcpy(mempcpy(bytes + 6, mac, 6), request, sizeof(request));
	memcpy(bytes, mac, 6);
	memcpy(bytes + 10, mac, 6);
	frame->pkt_len = frame->data_len = CRAG_MIN_FRAME;
	if (rte_ring_enqueue(all->engine[0]->outbox, frame))
		rte_pktmbuf_free(frame);
	crag_engine_wake(all, 0);
}

/* A round takes one burst from the outbox, unless the port is full. */
void
crag_engines_flush(struct crag_engines *all)
{
	for (int i = 0;
	     i <= CRAG_OUTBOX_SIZE / CRAG_BURST && !rte_ring_empty(all->engine[0]->outbox); i++)
		crag_engines_wait(all);
	crag_engines_wait(all);
}

struct crag_counters *
crag_engines_control_counters(struct crag_engines *all)
{
	return &all->control_counters;
}
