/* SPDX-License-Identifier: BSD-3-Clause */
/* Delivers datagrams to receive requests. */
#include "roce/core/recv_cqe.h"
#include "roce/ud/ud.h"

/* As on mlx5, and as UCX expects, a datagram's `sl` tells the kind of its network header. */
static const uint8_t network_codes[] = {
	[CRAG_NET_IPV4] = 2, [CRAG_NET_IPV6] = 1, [CRAG_NET_GRH] = 0};

void
crag_datagram_deliver(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_worker *worker = qp->worker;
	struct crag_responder *resp = &qp->resp;
	const uint8_t *deth = packet->bth + CRAG_BTH_LEN;

	if (crag_get32(deth) != qp->attr.qkey) {
		CRAG_COUNT(worker, drop_qkey);
		return;
	}
	if (!crag_receive_hold(qp, qp->rq)) {
		CRAG_COUNT(worker, out_of_buffer);
		return;
	}
	/* Any sender could otherwise end the QP. The receive waits for the next datagram. */
	if (CRAG_GRH_LEN + packet->size > resp->receive.room) {
		CRAG_COUNT(worker, resp_local_length_error);
		return;
	}

	struct crag_recv_cqe *recv_cqe =
		crag_recv_cqe_prepare(qp, qp->rq, packet, CRAG_GRH_LEN + packet->size);

	recv_cqe->cqe.wc_flags |= IBV_WC_GRH;
	recv_cqe->cqe.src_qp = (uint32_t)network_codes[packet->network] << 24 |
			       (crag_get32(deth + 4) & CRAG_24_BITS);

	struct crag_fault_target on_fault = crag_responder_on_fault(qp, CRAG_REFUSE_RECEIVE_KEY);
	uint8_t grh[CRAG_GRH_LEN];

	crag_packet_grh(packet, grh);
	crag_sgl_store(worker, crag_receive_sgl(qp, qp->rq, 0), grh, CRAG_GRH_LEN, &on_fault);
	crag_sgl_store(worker, crag_receive_sgl(qp, qp->rq, CRAG_GRH_LEN), packet->payload,
		       packet->size, &on_fault);
	CRAG_COUNT(worker, rx_send_requests);
	crag_recv_cqe_commit(qp);
	/* A datagram's PSN means nothing. This count only orders the QP's faults. */
	resp->psn++;
}

bool
crag_datagram_is_ours(const struct crag_worker *worker, const struct crag_packet *packet)
{
	const struct crag_listeners *listeners = worker->shared->listeners;
	struct crag_gid destination = crag_packet_destination(packet);

	for (unsigned int i = 0; listeners && i < listeners->own; i++) {
		const struct crag_listener *own = &listeners->list[i];

		if (crag_gid_equal(&own->gid, &destination) && own->vlan == packet->vlan &&
		    own->roce_v1 == (packet->network == CRAG_NET_GRH))
			return true;
	}
	return false;
}

void
crag_datagram_receive(struct crag_qp *qp, const struct crag_packet *packet)
{
	if (!crag_worker_verify(qp->worker, packet))
		return;
	if (crag_datagram_is_ours(qp->worker, packet))
		crag_datagram_deliver(qp, packet);
	else
		CRAG_COUNT(qp->worker, drop_address);
}
