/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/param.h>

#include "roce/core/frame.h"
#include "roce/core/runqueue.h"
#include "roce/rc/congestion.h"
#include "roce/rc/response.h"

#define BTH_BECN 0x40

/* A timer fires up to a tick late, and then a round passes. A QP may make up for that much. */
#define CREDIT_NS (2ull << CRAG_TICK_SHIFT)

/* A paced QP asks for an ACK about this often, so that its timers see no silence. */
#define ACK_REQ_NS 32000

/* A longer round trip means that the peer has lost its core, not that a queue has grown. */
#define LONGEST_ROUND_TRIP_NS 8000000

void
crag_congestion_adopt_route(struct crag_qp *qp)
{
	struct crag_route *route = &qp->route;
	uint8_t *l3 = route->bytes + route->l3;

	if (qp->worker->shared->congestion.dcqcn && route->network != CRAG_NET_GRH)
		crag_route_set_class(route,
				     (crag_traffic_class(l3, route->network) & ~CRAG_ECN_MASK) |
					     CRAG_ECN_CAPABLE);
}

/* Whether the packet is the first behind a gap. */
static bool
shows_loss(const struct crag_qp *qp, const struct crag_packet *packet)
{
	if (packet->op.flags & CRAG_IS_RESPONSE)
		return (packet->op.flags & CRAG_IS_READ) && !qp->req.rewound &&
		       !(qp->selective & CRAG_SR_RECOVERING) &&
		       (packet->opcode & ~CRAG_TRANSPORT_MASK) == CRAG_READ_MIDDLE &&
		       crag_before(qp->sq.unacked, crag_psn_widen(packet->psn, qp->sq.unacked));
	return !qp->resp.nak_sent && !(qp->selective & CRAG_SR_HOLDING) &&
	       crag_before(qp->resp.psn, crag_psn_widen(packet->psn, qp->resp.psn));
}

void
crag_congestion_notice(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_worker *worker = qp->worker;
	const struct crag_congestion_config *config = &worker->shared->congestion;

	if (packet->network == CRAG_NET_GRH)
		return;
	if (crag_ecn_above(packet, CRAG_ECN_CAPABLE))
		CRAG_COUNT(worker, np_ecn_marked_roce_packets);
	else if (worker->pressure != CRAG_PRESSURE_HIGH && !shows_loss(qp, packet))
		return;
	if (!config->dcqcn || worker->now < qp->congestion.cnp_at || !crag_packet_intact(packet))
		return;
	qp->congestion.cnp_at = worker->now + config->cnp_interval_ns;
	qp->congested |= CRAG_CONGESTION_CNP_DUE;
	crag_qp_schedule(qp);
}

static uint64_t
time_to_send(const struct crag_qp *qp, uint64_t bytes)
{
	return bytes * CRAG_NS_PER_BYTE_AT_1_KBPS / qp->congestion.rate.current;
}

void
crag_congestion_take_cnp(struct crag_worker *worker, struct crag_qp *qp,
			 const struct crag_packet *packet)
{
	const struct crag_congestion_config *config = &worker->shared->congestion;

	if (!crag_worker_verify(worker, packet))
		return;
	if (!config->dcqcn || !qp || !qp->route.hop || qp->state < IBV_QPS_RTR ||
	    qp->state == IBV_QPS_ERR || !crag_route_is_from_peer(&qp->route, packet)) {
		CRAG_COUNT(worker, rp_cnp_ignored);
		return;
	}
	CRAG_COUNT(worker, rp_cnp_handled);
	crag_rate_notify(&qp->congestion.rate, &config->rate, qp->tx.packets, worker->now);
	qp->congested |= CRAG_CONGESTION_PACED;
}

static void
send_cnp(struct crag_qp *qp, uint64_t hop)
{
	const struct crag_congestion_config *config = &qp->worker->shared->congestion;
	struct crag_bth bth = {.qpn = qp->attr.dest_qpn, .opcode = CRAG_CNP};
	struct crag_route route = qp->route;

	crag_route_set_class(&route, config->cnp_dscp << 2 | CRAG_ECN_CAPABLE);
	crag_route_set_priority(&route, config->cnp_priority);

	struct crag_draft draft =
		crag_frame_begin(qp->worker, &route, hop, bth, 0, (struct crag_fault_target){0});

	draft.bth[4] = BTH_BECN;
	memset(draft.bth + CRAG_BTH_LEN, 0, draft.payload - draft.bth - CRAG_BTH_LEN);
	CRAG_COUNT(qp->worker, np_cnp_sent);
	qp->congested &= ~CRAG_CONGESTION_CNP_DUE;
}

/* How many full frames the QP may send now. The last of them may exceed its credit. */
static uint32_t
allowance(struct crag_qp *qp)
{
	struct crag_congestion *congestion = &qp->congestion;
	uint64_t now = qp->worker->now, each = time_to_send(qp, crag_qp_mtu(qp)) + 1;

	while (qp->req.ack_req_mask && each * (qp->req.ack_req_mask + 1) > ACK_REQ_NS)
		qp->req.ack_req_mask /= 2;
	if (congestion->send_at > now)
		return 0;
	if (now - congestion->send_at > CREDIT_NS)
		congestion->send_at = now - CREDIT_NS;

	uint32_t frames = (now - congestion->send_at) / each + 1;

	/* A turn of one frame would always go to the READ responses, and never to a request. */
	return frames == 1 && crag_responses_pending(qp) ? 2 : frames;
}

unsigned int
crag_congestion_begin_turn(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	struct crag_worker *worker = qp->worker;

	if ((qp->congested & CRAG_CONGESTION_CNP_DUE) && worker->burst.count < limit)
		send_cnp(qp, hop);
	qp->congestion.rate.round_trip = MIN(qp->req.round_trip, LONGEST_ROUND_TRIP_NS);
	crag_rate_recover(&qp->congestion.rate, &worker->shared->congestion.rate, worker->now);
	qp->req.ack_req_mask = qp->req.ack_req_most;
	if (!qp->congestion.rate.current) {
		qp->congested &= ~CRAG_CONGESTION_PACED;
		return limit;
	}
	/* An ACK waits only for the READ responses before it. */
	if (qp->resp.response_next == qp->resp.response_count)
		crag_responses_run(qp, hop, limit);
	return crag_min(limit, worker->burst.count + allowance(qp));
}

bool
crag_congestion_end_turn(struct crag_qp *qp, unsigned int first, bool more)
{
	const struct crag_burst *burst = &qp->worker->burst;
	struct crag_congestion *congestion = &qp->congestion;
	uint32_t bytes = 0;

	if (qp->congested != CRAG_CONGESTION_PACED)
		return more || qp->congested;
	for (unsigned int i = first; i < burst->count; i++)
		bytes += burst->frames[i].length;
	congestion->rate.bytes += bytes;
	congestion->send_at += time_to_send(qp, bytes);
	if (!more || congestion->send_at <= qp->worker->now)
		return more;
	crag_qp_wake_at(qp, congestion->send_at);
	return qp->resp.ack_due && qp->resp.response_next == qp->resp.response_count;
}
