/* SPDX-License-Identifier: BSD-3-Clause */
/* QP 1: carries received MADs from the engines to the control thread. */
#include "datapath/io/private.h"
#include "roce/ud/ud.h"

bool
crag_io_queue_mad(struct crag_io_device *device, const struct crag_cm_datagram *datagram)
{
	if (rte_ring_enqueue_elem(device->mads, (void *)datagram, sizeof(*datagram)))
		return false;
	/* Pairs with the exchange before the control thread's last look at the ring. */
	if (!atomic_exchange(&device->mads_announced, true))
		eventfd_write(device->mads_wake, 1);
	return true;
}

/*
 * The sender's QP may be any, since a ConnectX-3 Pro has a second one for RoCE v2. It is the Q_Key,
 * a privileged one, that keeps ordinary programs out.
 */
void
crag_io_take_mad(struct crag_io *io, const struct crag_packet *packet)
{
	struct crag_worker *worker = &io->worker;
	const uint8_t *deth = packet->bth + CRAG_BTH_LEN;

	if (!crag_packet_intact(packet)) {
		CRAG_COUNT(worker, rx_icrc_encapsulated);
	} else if (!crag_packet_has_pkey(packet, CRAG_PKEY)) {
		CRAG_COUNT(worker, drop_pkey);
	} else if (packet->opcode != (CRAG_UD | CRAG_SEND_ONLY)) {
		CRAG_COUNT(worker, drop_qp_type);
	} else if (crag_get32(deth) != CRAG_MAD_QKEY) {
		CRAG_COUNT(worker, drop_qkey);
	} else if (packet->size != CRAG_MAD_SIZE) {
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
		if (!crag_io_queue_mad(io->device, &datagram))
			CRAG_COUNT(worker, drop_mad_queue_full);
	}
}

bool
crag_io_next_mad(struct crag_io_device *device, struct crag_cm_datagram *datagram)
{
	eventfd_t ignored;

	if (!rte_ring_sc_dequeue_elem(device->mads, datagram, sizeof(*datagram)))
		return true;
	eventfd_read(device->mads_wake, &ignored);
	atomic_exchange(&device->mads_announced, false);
	if (!rte_ring_empty(device->mads))
		eventfd_write(device->mads_wake, 1);
	return false;
}
