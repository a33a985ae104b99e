/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a QP's packets and turns enter selective repeat, and where it begins and ends. */
#include "roce/rc/rc.h"
#include "roce/rc/response.h"
#include "roce/selective/private.h"

/* Tells most peer QPs apart. A mistake only delays the first request. 0 if it has no peer. */
static uint32_t
peer_of(const struct crag_qp *qp)
{
	const uint8_t *gid = qp->attr.ah.dgid;

	return qp->attr.dest_qpn ^ __builtin_bswap32(crag_get32(gid + 4) ^ crag_get32(gid + 12));
}

void
crag_selective_start(struct crag_qp *qp)
{
	if (!crag_qp_reliable(qp) || !qp->shared ||
	    !qp->worker->shared->congestion.selective_repeat)
		return;
	qp->selective |= CRAG_SR_OFFERING;
	/* New packets could fill the hole before old ones. The offer makes the peer drop those. */
	if (qp->sr.old_peer == peer_of(qp) && qp->worker->now < qp->sr.resume_at)
		qp->selective |= CRAG_SR_PAUSED;
	else
		qp->sr.resume_at = 0;
	/* It need not be secret. It tells this use of the QP from earlier ones. */
	qp->sr.nonce = qp->worker->now ^ qp->sq.psn << 8;
}

static void
unlist(struct crag_qp *qp)
{
	if (qp->selective & CRAG_SR_READY)
		TAILQ_REMOVE(&qp->worker->sr.ready, qp, sr.ready_link);
	qp->selective &= ~CRAG_SR_READY;
}

/* What outlasts a reset, in case the peer goes on with the connection. */
static struct crag_selective
after_stop(const struct crag_qp *qp)
{
	const struct crag_selective *sr = &qp->sr;
	struct crag_selective kept = {.sack.number = sr->sack.number};

	/* Newer than any that the peer has seen, and 0 in the BTH. */
	if (sr->sack.generation)
		kept.sack.generation =
			(sr->sack.generation + 2 * CRAG_GENERATIONS) & ~CRAG_BTH_GENERATION_MASK;
	if (!sr->window.size) {
		kept.old_peer = peer_of(qp) ?: sr->old_peer;
		kept.resume_at = sr->resume_at;
	} else if (qp->state == IBV_QPS_ERR || qp->sq.unacked != qp->sq.high) {
		kept.old_peer = peer_of(qp);
		kept.resume_at = qp->worker->now + 2 * CRAG_HOLD_EXPIRY_NS;
	}
	return kept;
}

void
crag_selective_stop(struct crag_qp *qp)
{
	unlist(qp);
	crag_scoreboard_close(qp);
	crag_hold_clear(qp, &qp->sr.requests);
	crag_replays_free(qp);
	qp->req.scheme = NULL;
	qp->selective = 0;
	qp->sr = after_stop(qp);
	crag_selective_show(qp);
}

void
crag_selective_forget(struct crag_qp *qp)
{
	/* A QP stays listed for a while after its hold has gone. */
	unlist(qp);
	if (!qp->sr.requests && !qp->sr.board)
		return;
	qp->selective |=
		(qp->sr.requests ? CRAG_SR_SACK_DUE : 0) | (qp->sr.board ? CRAG_SR_PROBE_DUE : 0);
	crag_scoreboard_close(qp);
	crag_hold_clear(qp, &qp->sr.requests);
	crag_qp_schedule(qp);
}

void
crag_selective_resume(struct crag_qp *qp)
{
	qp->req.scheme = qp->selective & CRAG_SR_REQUESTER ? &crag_selective_scheme : NULL;
	crag_replays_resume(qp);
}

void
crag_selective_take_offer(struct crag_worker *worker, struct crag_qp *qp,
			  const struct crag_packet *packet, const struct crag_offer *offer)
{
	if (!crag_worker_verify(worker, packet))
		return;
	if (!qp || !crag_qp_reliable(qp) || qp->type == IBV_QPT_XRC_SEND ||
	    qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR ||
	    qp->attr.dest_qpn != offer->src_qpn || !crag_route_is_from_peer(&qp->route, packet)) {
		CRAG_COUNT(worker, drop_selective_refused);
		return;
	}

	/* The packets that went before it may still wait in a stall, so it passes none of them. */
	struct crag_probe probe = offer->probe;

	probe.psn = qp->stall ? qp->resp.psn : probe.psn;
	crag_traffic_add(&qp->rx, 1, CRAG_ETH_LEN + packet->length + CRAG_ICRC_LEN);
	crag_receiver_take_probe(qp, &probe, false);
}

void
crag_selective_receive(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_probe probe;

	if (!(packet->op.flags & CRAG_IS_SELECTIVE)) {
		if (packet->op.flags & CRAG_IS_RESPONSE)
			crag_sender_take_response(qp, packet);
		else
			crag_receiver_take_unexpected(qp, packet);
		return;
	}
	if (!crag_worker_verify(qp->worker, packet))
		return;
	if (packet->opcode == CRAG_SACK)
		crag_sender_take_sack(qp, packet);
	else if (crag_probe_get(packet, &probe))
		crag_receiver_take_probe(qp, &probe, !packet->handed_over);
	else
		CRAG_COUNT(qp->worker, drop_selective_refused);
}

static const struct crag_packet *
next_held(struct crag_qp *qp)
{
	const struct crag_packet *packet = NULL;

	if (qp->state == IBV_QPS_ERR)
		return NULL;
	if (!qp->resp.fault.cause)
		packet = crag_hold_next(qp, &qp->sr.requests, qp->resp.psn);
	if (!packet && qp->sr.board)
		packet = crag_hold_next(qp, &qp->sr.board->responses, qp->sq.unacked);
	return packet;
}

void
crag_selective_follow(struct crag_qp *qp)
{
	/* The requester sends all again after an RNR NAK, and must not find it held. */
	if (qp->resp.nak_sent)
		crag_hold_clear(qp, &qp->sr.requests);
	if (qp->sr.board && crag_before(qp->sq.unacked, qp->sr.board->expected))
		crag_completer_acknowledge(qp, qp->sr.board->expected);
	if (!(qp->selective & CRAG_SR_READY) && next_held(qp)) {
		qp->selective |= CRAG_SR_READY;
		TAILQ_INSERT_TAIL(&qp->worker->sr.ready, qp, sr.ready_link);
	}
}

const struct crag_packet *
crag_selective_next(struct crag_qp *qp)
{
	const struct crag_packet *packet = next_held(qp);

	if (!packet)
		unlist(qp);
	return packet;
}

/* The packet leaves its hold first, since the transport may end the agreement. */
void
crag_selective_deliver(struct crag_qp *qp, const struct crag_packet *packet)
{
	bool is_response = packet->op.flags & CRAG_IS_RESPONSE;
	struct crag_held *held =
		crag_hold_take(qp, is_response ? &qp->sr.board->responses : &qp->sr.requests);

	crag_qp_touch(qp);
	if (is_response)
		crag_completer_receive(qp, packet);
	else
		crag_responder_receive(qp, packet);
	crag_held_free(qp, held);
	crag_selective_follow(qp);
}

bool
crag_selective_begin_turn(struct crag_qp *qp, uint64_t hop, unsigned int *limit)
{
	if (qp->state == IBV_QPS_ERR) {
		crag_selective_stop(qp);
		return false;
	}
	if (qp->selective & CRAG_SR_HOLDING) {
		if (crag_hold_expired(qp, qp->sr.requests))
			crag_hold_clear(qp, &qp->sr.requests);
		if (!qp->sr.requests)
			qp->selective &= ~CRAG_SR_HOLDING;
	}
	if (qp->selective & CRAG_SR_SHORT_TURNS)
		*limit = crag_min(*limit, qp->worker->burst.count + crag_window_turn(qp));
	if (qp->selective & CRAG_SR_REPLAYS_DUE)
		crag_replays_run(qp, hop, *limit);
	/* As with an ACK, DCQCN does not hold these two back. */
	if (qp->selective & CRAG_SR_SACK_DUE) {
		/* Behind the SACK, the ACK would count as stale. */
		if (qp->resp.response_next == qp->resp.response_count)
			crag_responses_run(qp, hop, qp->worker->burst.room);
		if (crag_burst_has_room(qp))
			crag_receiver_send_sack(qp, hop);
	}
	if (qp->selective & CRAG_SR_OFFERING)
		crag_offer_send(qp, hop);
	return qp->selective & (CRAG_SR_REPLAYS_DUE | CRAG_SR_SACK_DUE);
}
