/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills the burst: runs the timers, chooses whose turn it is, and finishes the frames. */
#include "roce/core/frame.h"
#include "roce/core/retire.h"
#include "roce/rc/congestion.h"
#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"
#include "roce/rc/response.h"
#include "roce/sched/round.h"
#include "roce/selective/selective.h"
#include "roce/stall/stall.h"
#include "roce/ud/ud.h"

/* The most frames of one turn while other QPs are waiting, and of one user while others are. */
#define TURN_FRAMES 16
/* Bounds a round in which many QPs have nothing to send, or many timers are due. */
#define QPS_A_ROUND 128

/* Keeps a short frame's share from rounding to nothing at the largest weight. */
#define LEAD_SCALE 256

/* The turns of a burst whose frames go to crag_selective_audit. */
struct audits {
	unsigned int count;
	struct audit {
		struct crag_qp *qp;
		unsigned int first;
		unsigned int count;
	} turns[CRAG_BURST];
};

/* After the round's packets, so that an ACK which has arrived is not taken for lost. */
static void
run_timers(struct crag_worker *worker)
{
	struct crag_timer *timer;

	for (int n = 0; n < QPS_A_ROUND && (timer = crag_wheel_expire(&worker->wheel, worker->now));
	     n++) {
		struct crag_qp *qp =
			(struct crag_qp *)((char *)timer - offsetof(struct crag_qp, timer));

		if (crag_qp_is_sending(qp) && !qp->stall)
			crag_recovery_timer(qp);
		crag_qp_touch(qp);
		crag_qp_schedule(qp);
	}
}

/*
 * In a ping-pong the program waits only for the reply. So the reply leaves in a burst of its own
 * and the ACK follows in the next round, where handling it delays neither end.
 */
static bool
reply_goes_first(struct crag_qp *qp)
{
	struct crag_responder *resp = &qp->resp;

	resp->ack_delayed = resp->ack_due == CRAG_ACK_NO_CREDITS && !resp->ack_delayed &&
			    !qp->worker->runnable && !qp->worker->burst.count &&
			    resp->response_next == resp->response_count && crag_qp_is_sending(qp) &&
			    crag_ring_has(&qp->sq.ring, qp->sq.cursor) &&
			    !crag_ring_has(&qp->sq.ring, qp->sq.cursor + 1);
	return resp->ack_delayed;
}

static inline bool
send_requests(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	if (qp->transport == CRAG_UD)
		return crag_datagram_run(qp, limit);
	if (crag_unlikely(qp->transport == CRAG_RAW))
		return qp->raw->send(qp, limit);
	return crag_requester_run(qp, hop, limit);
}

/* Returns whether the QP has more to send. */
static bool
take_turn(struct crag_qp *qp, unsigned int limit)
{
	uint64_t hop = 0;
	bool more = false;

	crag_qp_touch(qp);
	if (crag_unlikely(qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE))
		crag_qp_flush(qp);
	if (qp->route.hop) {
		hop = crag_hop_load(qp->route.hop);
		if (crag_unlikely(crag_hop_state(hop) == CRAG_HOP_RESOLVING)) {
			crag_qp_wake_at(qp, qp->worker->now + CRAG_RESOLVE_POLL_NS);
			return false;
		}
	}

	bool congested = crag_unlikely(qp->congested);

	if (congested)
		limit = crag_congestion_begin_turn(qp, hop, limit);

	unsigned int first = qp->worker->burst.count;
	bool has_requests = crag_qp_is_sending(qp) && !crag_qp_awaits_doorbell(qp);
	bool selective = crag_unlikely(qp->selective & CRAG_SR_TURNS);

	if (selective)
		more = crag_selective_begin_turn(qp, hop, &limit);
	if (!congested && !more && !(qp->selective & (CRAG_SR_BUSY | CRAG_SR_PAUSED)) &&
	    has_requests && reply_goes_first(qp)) {
		crag_requester_run(qp, hop, limit);
		qp->worker->burst.room = qp->worker->burst.count;
		return true;
	}
	/* A long READ response leaves half of the turn to the QP's own requests. */
	if (crag_responses_pending(qp)) {
		bool shares = has_requests && crag_ring_has(&qp->sq.ring, qp->sq.cursor);

		more |= crag_responses_run(
			qp, hop, shares ? (qp->worker->burst.count + limit + 1) / 2 : limit);
	}
	if (selective)
		more |= crag_selective_request(qp, hop, limit, has_requests);
	else if (has_requests)
		more |= send_requests(qp, hop, limit);
	return congested ? crag_congestion_end_turn(qp, first, more) : more;
}

/* Users take turns within a lane, and QPs within a user. Returns the turn's bytes. */
static uint32_t
serve_lane(struct crag_worker *worker, struct crag_lane *lane, struct audits *audits)
{
	const struct crag_burst *burst = &worker->burst;
	struct crag_share *share = TAILQ_FIRST(&lane->shares);
	struct crag_qp *qp = TAILQ_FIRST(&share->qps);
	unsigned int first = burst->count;
	uint32_t bytes = 0;
	bool more;

	crag_qp_unschedule(qp);

	unsigned int limit =
		worker->runnable ? crag_min(first + TURN_FRAMES, burst->room) : burst->room;

	if (!crag_unlikely(worker->stall_count) || !crag_stall_takes_turn(qp, limit, &more))
		more = take_turn(qp, limit);
	share->frames += burst->count - first ?: 1;
	if (crag_unlikely(worker->copier.deferring))
		crag_stall_park(qp, first);
	else if (more)
		crag_qp_schedule(qp);
	if (crag_selective_audits(qp) && burst->count != first)
		audits->turns[audits->count++] = (struct audit){qp, first, burst->count - first};
	if (share != TAILQ_FIRST(&lane->shares)) {
		share->frames = 0;
	} else if (share->frames >= TURN_FRAMES) {
		share->frames = 0;
		TAILQ_REMOVE(&lane->shares, share, link);
		TAILQ_INSERT_TAIL(&lane->shares, share, link);
	}
	for (unsigned int i = first; i < burst->count; i++)
		bytes += burst->frames[i].length;
	crag_traffic_add(&qp->tx, burst->count - first, bytes);
	return bytes;
}

/*
 * Fair queueing by bytes: the turn goes to the lane that is least ahead. Leads are kept relative to
 * that lane's, so none exceeds one turn's bytes, and a lane saves up nothing while it is idle.
 */
static void
serve_by_weight(struct crag_worker *worker, struct audits *audits)
{
	struct crag_lane *next = &worker->lanes[__builtin_ctz(worker->runnable)];

	for (uint32_t left = worker->runnable; left; left &= left - 1)
		if (worker->lanes[__builtin_ctz(left)].lead < next->lead)
			next = &worker->lanes[__builtin_ctz(left)];
	for (uint32_t left = worker->runnable, least = next->lead; left; left &= left - 1)
		worker->lanes[__builtin_ctz(left)].lead -= least;
	next->lead = serve_lane(worker, next, audits) * LEAD_SCALE / next->weight;
}

static void
finish_frame(struct crag_frame *frame)
{
	if (frame->on_fault.fault && crag_fault_cancels(&frame->on_fault))
		frame->egress = CRAG_EGRESS_NONE;
	else
		crag_frame_seal(frame);
	if (crag_unlikely(frame->length < CRAG_MIN_FRAME)) {
		memset(frame->bytes + frame->length, 0, CRAG_MIN_FRAME - frame->length);
		frame->length = CRAG_MIN_FRAME;
	}
}

void
crag_worker_transmit(struct crag_worker *worker)
{
	struct crag_burst *burst = &worker->burst;
	struct audits audits;

	audits.count = 0;
	if (crag_unlikely(worker->stall_count))
		crag_stalls_poll(worker);
	run_timers(worker);
	crag_worker_poll_watches(worker);
	for (int n = 0; n < QPS_A_ROUND && burst->count < burst->room && worker->runnable; n++) {
		if (crag_unlikely(worker->runnable & (worker->runnable - 1)))
			serve_by_weight(worker, &audits);
		else
			serve_lane(worker, &worker->lanes[__builtin_ctz(worker->runnable)],
				   &audits);
	}
	if (worker->evicted_count)
		crag_worker_check_evicted(worker);
	crag_copier_finish(&worker->copier);
	for (unsigned int i = 0; i < burst->count; i++)
		finish_frame(&burst->frames[i]);
	for (struct audit *turn = audits.turns; turn != audits.turns + audits.count; turn++)
		crag_selective_audit(turn->qp, burst->frames + turn->first, turn->count);
	if (worker->touched)
		crag_worker_settle(worker);
}
