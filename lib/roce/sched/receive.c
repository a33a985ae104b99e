/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a packet's QP, checks that the QP can take it, and passes it to its transport. */
#include "roce/rc/congestion.h"
#include "roce/rc/rc.h"
#include "roce/sched/carry.h"
#include "roce/sched/deliver.h"
#include "roce/selective/selective.h"
#include "roce/ud/ud.h"

/* Twice what a round can add, so that a hold empties and other QPs still get their turns. */
#define HELD_A_ROUND (2 * CRAG_BURST)

static inline bool
state_admits(const struct crag_qp *qp, bool is_response)
{
	if (is_response)
		return crag_qp_is_sending(qp);
	return qp->state >= IBV_QPS_RTR && qp->state != IBV_QPS_ERR && !qp->resp.fault.cause;
}

static inline void
count_received(struct crag_qp *qp, const struct crag_packet *packet, uint32_t packets)
{
	crag_qp_touch(qp);
	crag_traffic_add(&qp->rx, packets,
			 packets * (CRAG_ETH_LEN + packet->length + CRAG_ICRC_LEN));
}

/* Whether the QP can take the packet now. If so, it is touched. */
static inline __attribute__((always_inline)) bool
admit(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_worker *worker = qp->worker;
	bool is_response = packet->op.flags & CRAG_IS_RESPONSE;

	if ((crag_unlikely((packet->opcode & CRAG_TRANSPORT_MASK) != qp->transport) &&
	     !((packet->op.flags & CRAG_HAS_MASKS) && qp->type == IBV_QPT_RC) &&
	     !((packet->op.flags & CRAG_IS_SELECTIVE) && crag_qp_reliable(qp))) ||
	    qp->type == (is_response ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND)) {
		CRAG_COUNT(worker, drop_qp_type);
		return false;
	}
	if (!state_admits(qp, is_response)) {
		CRAG_COUNT(worker, drop_qp_state);
		return false;
	}
	count_received(qp, packet, 1);
	return true;
}

static inline void
dispatch(struct crag_qp *qp, const struct crag_packet *packet)
{
	if (!admit(qp, packet))
		return;
	if (qp->transport == CRAG_UD) {
		crag_datagram_receive(qp, packet);
		return;
	}
	if (!crag_route_is_from_peer(&qp->route, packet)) {
		CRAG_COUNT(qp->worker, drop_address);
		return;
	}
	if (crag_unlikely(crag_ecn_above(packet, qp->worker->max_plain_ecn)))
		crag_congestion_notice(qp, packet);
	if (crag_unlikely(crag_selective_intercepts(qp, packet)))
		crag_selective_receive(qp, packet);
	else if (packet->op.flags & CRAG_IS_RESPONSE)
		crag_completer_receive(qp, packet);
	else
		crag_responder_receive(qp, packet);
	if (crag_unlikely(qp->selective & CRAG_SR_FOLLOWS))
		crag_selective_follow(qp);
}

bool
crag_worker_deliver_held(struct crag_worker *worker)
{
	unsigned int count = 0;
	struct crag_qp *qp;

	for (int n = 0; n < HELD_A_ROUND && worker->recv_cqe_count < CRAG_RECV_CQES &&
			(qp = TAILQ_FIRST(&worker->sr.ready));
	     n++) {
		const struct crag_packet *packet = crag_selective_next(qp);

		if (packet && (!worker->stall_count || crag_stall_admits(qp, packet))) {
			crag_stall_deliver(qp, packet, crag_selective_deliver);
			count++;
		} else if (packet) {
			TAILQ_REMOVE(&worker->sr.ready, qp, sr.ready_link);
			TAILQ_INSERT_TAIL(&worker->sr.ready, qp, sr.ready_link);
		}
	}
	crag_worker_settle(worker);
	return count;
}

static void
deliver_to_member(struct crag_qp *qp, const struct crag_packet *packet)
{
	if (admit(qp, packet))
		crag_datagram_deliver(qp, packet);
}

void
crag_takers_carry(struct crag_image *image)
{
	CRAG_CARRY_FUNCTION(image, dispatch);
	CRAG_CARRY_FUNCTION(image, deliver_to_member);
}

static __attribute__((noinline)) void
receive_multicast(struct crag_worker *worker, const struct crag_packet *packet)
{
	const struct crag_listeners *listeners = worker->shared->listeners;
	struct crag_gid group = crag_packet_destination(packet);
	bool intact = crag_packet_intact(packet), joined = false;

	for (unsigned int i = listeners ? listeners->own : 0;
	     intact && listeners && i < listeners->count; i++) {
		if (!crag_gid_equal(&listeners->list[i].gid, &group))
			continue;
		joined = true;

		struct crag_qp *qp = crag_table_find(&worker->shared->qps, listeners->list[i].qpn);

		if (qp && qp->worker == worker)
			crag_qp_take(qp, packet, deliver_to_member);
	}
	/* Every worker sees the packet, and the first speaks for all. */
	if (!worker->index && !intact)
		CRAG_COUNT(worker, rx_icrc_encapsulated);
	else if (!worker->index && !joined)
		CRAG_COUNT(worker, drop_address);
}

static __attribute__((noinline)) struct crag_worker *
receive_offer(struct crag_worker *worker, const struct crag_packet *packet)
{
	struct crag_offer offer;

	if (!crag_offer_get(packet, &offer)) {
		CRAG_COUNT(worker, drop_unknown_qp);
		return NULL;
	}

	struct crag_qp *qp = crag_table_find(&worker->shared->qps, offer.dest_qpn);

	if (qp && qp->worker != worker)
		return qp->worker;
	crag_selective_take_offer(worker, qp, packet, &offer);
	return NULL;
}

struct crag_worker *
crag_worker_receive(struct crag_worker *worker, const struct crag_packet *packet)
{
	struct crag_qp *qp = crag_table_find(&worker->shared->qps, packet->qpn);

	if (qp && qp->worker != worker)
		return qp->worker;
	if (!crag_packet_has_pkey(packet, CRAG_PKEY))
		CRAG_COUNT(worker, drop_pkey);
	else if (crag_unlikely(packet->opcode == CRAG_CNP))
		crag_congestion_take_cnp(worker, qp, packet);
	else if (qp)
		crag_qp_take(qp, packet, dispatch);
	else if (packet->qpn == CRAG_QPN_MULTICAST &&
		 (packet->opcode & CRAG_TRANSPORT_MASK) == CRAG_UD)
		receive_multicast(worker, packet);
	else
		return receive_offer(worker, packet);
	return NULL;
}

/* Whether crag_worker_receive would only pass the packet to RC's responder or completer. */
static bool
is_usual(const struct crag_worker *worker, const struct crag_qp *qp,
	 const struct crag_packet *packet)
{
	return qp->worker == worker && qp->transport == CRAG_RC && !worker->stall_count &&
	       (packet->opcode & CRAG_TRANSPORT_MASK) == CRAG_RC &&
	       crag_packet_has_pkey(packet, CRAG_PKEY) &&
	       state_admits(qp, packet->op.flags & CRAG_IS_RESPONSE) &&
	       crag_route_is_from_peer(&qp->route, packet) &&
	       worker->pressure != CRAG_PRESSURE_HIGH &&
	       !crag_ecn_above(packet, CRAG_ECN_CAPABLE) && !(qp->selective & CRAG_SR_FOLLOWS) &&
	       !crag_selective_intercepts(qp, packet);
}

/* For SENDs and WRITEs of one packet each. */
static void
receive_messages(struct crag_qp *qp, struct crag_train *train)
{
	const struct crag_worker *worker = qp->worker;

	while (crag_train_left(train) && train->packet.psn == (qp->resp.psn & CRAG_24_BITS) &&
	       !qp->resp.fault.cause && !worker->copier.deferring &&
	       worker->recv_cqe_count < CRAG_RECV_CQES) {
		crag_responder_receive(qp, &train->packet);
		crag_train_advance(train);
	}
}

void
crag_worker_receive_train(struct crag_worker *worker, struct crag_train *train)
{
	const struct crag_packet *packet = &train->packet;
	struct crag_qp *qp = crag_table_find(&worker->shared->qps, packet->qpn);

	if (!qp || !is_usual(worker, qp, packet))
		return;
	if (packet->opcode == (CRAG_RC | CRAG_READ_MIDDLE))
		crag_completer_receive_middles(qp, train);
	else if (!(packet->op.flags & (CRAG_IS_SEND | CRAG_IS_WRITE)))
		return;
	else if (packet->op.flags & CRAG_IS_LAST)
		receive_messages(qp, train);
	else
		crag_responder_receive_middles(qp, train);
	if (train->taken)
		count_received(qp, packet, train->taken);
	if (crag_unlikely(worker->copier.deferring))
		crag_stall_collect(qp);
}
