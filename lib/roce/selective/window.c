/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives the delay window its round trips and its bounds, and the requester its window. */
#include <sys/param.h>

#include "roce/selective/private.h"

/* In packets times ns: 50 packets in a queue of 50 us, or 10 in one of 250 us. */
#define BACKLOG 2500000

/*
 * While another QP of the engine waits for single packets, the queue is a few packets' time. That
 * needs short turns, so that both engines stay busy, and it gains nothing on a shared core.
 */
#define WAITER_BACKLOG 40000
#define WAITER_TURN_BYTES (48 << 10)
#define WAITER_TURNS 4

#define ACKS_A_WINDOW 3

/* Where the network has marked packets this recently, DCQCN and not the delay divides the link. */
#define MARKED_NS 1000000000

/* An epoch is a power of two of ns, and holds this many base round trips if it can. */
#define SHORTEST_EPOCH (1u << 24)
#define LONGEST_EPOCH (1u << 30)
#define ROUND_TRIPS_AN_EPOCH 40

#define IDLE_NS 200000000

/* A QP that starts behind a queue takes that for the base, so its first drains come sooner. */
#define EARLY_DRAINS 10
#define EARLY_SPEEDUP 8

/* A longer delay is a peer that has lost its core, and must not lengthen a pause. */
#define LONGEST_QUEUE_NS 2000000
#define LONGEST_ROUND_TRIP_NS 1000000000

static uint32_t
most_in_flight(const struct crag_qp *qp)
{
	uint32_t packets = qp->worker->shared->congestion.max_in_flight >> qp->mtu_shift;

	return MAX(packets, CRAG_WINDOW_MIN);
}

/* A SACK's header and bitmap must fit the path MTU. */
static uint32_t
span_of(const struct crag_qp *qp)
{
	return MIN(most_in_flight(qp), MIN(CRAG_SPAN_MAX, 4 * crag_qp_mtu(qp)));
}

void
crag_window_apply(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	uint32_t packets = crag_delay_packets(&qp->sr.window), span = span_of(qp);
	uint8_t mask = CRAG_ACK_REQ_MASK;

	req->window = MIN(packets + (qp->sr.board ? qp->sr.board->gone : 0), span);
	req->overdraft = MIN(req->read_chunk - 1u, span - req->window);
	qp->selective &= ~CRAG_SR_NARROW;
	if (packets < req->read_chunk)
		qp->selective |= CRAG_SR_NARROW;
	while (mask && (mask + 1u) * ACKS_A_WINDOW > packets)
		mask /= 2;
	/* What is in flight may fill the smaller window without asking for an ACK. */
	if (mask < req->ack_req_most) {
		qp->selective |= CRAG_SR_PROBE_DUE;
		crag_qp_schedule(qp);
	}
	req->ack_req_mask = req->ack_req_most = mask;
}

unsigned int
crag_window_turn(const struct crag_qp *qp)
{
	return WAITER_TURN_BYTES >> qp->mtu_shift;
}

static struct crag_delay_bounds
bounds_of(struct crag_qp *qp)
{
	/* For a READ, it is the requester that sees the marks. */
	uint64_t marked_at = qp->req.reads ? qp->congestion.cnp_at : qp->congestion.rate.cut_at;
	struct crag_delay_bounds bounds = {BACKLOG, 0, span_of(qp)};

	qp->selective &= ~CRAG_SR_SHORT_TURNS;
	if (marked_at && qp->worker->now < marked_at + MARKED_NS) {
		bounds.floor = CRAG_WINDOW_MAX;
	} else if (crag_delays_waiter(qp)) {
		bounds.backlog = WAITER_BACKLOG;
		bounds.floor = WAITER_TURNS * crag_window_turn(qp);
		qp->selective |= CRAG_SR_SHORT_TURNS;
	}
	return bounds;
}

/* A packet that was resent in vain was only late, so the next one gets longer. */
static void
adjust_reordering(struct crag_qp *qp)
{
	struct crag_selective *sr = &qp->sr;
	uint64_t wait = sr->reorder_ns;

	if (sr->resent_in_vain)
		wait = MIN(wait + wait / 2 + sr->window.base / 8 + 1000,
			   MAX(wait, MIN(2 * qp->req.round_trip, LONGEST_ROUND_TRIP_NS)));
	else if (sr->window.lossy)
		wait -= wait / 64;
	sr->reorder_ns = wait;
	sr->resent_in_vain = false;
}

void
crag_window_measured(struct crag_qp *qp, uint64_t round_trip)
{
	struct crag_delay_window *window = &qp->sr.window;
	bool used = window->used;

	round_trip = MIN(round_trip, LONGEST_ROUND_TRIP_NS);
	if ((uint32_t)(qp->worker->now - round_trip) - qp->sr.drain_began < qp->sr.drain_ns) {
		crag_delay_sample_base(window, round_trip);
		return;
	}
	if (!crag_delay_sample(window, round_trip, qp->worker->now))
		return;
	adjust_reordering(qp);
	crag_delay_adjust(window, bounds_of(qp), qp->worker->now);
	crag_paths_review(qp, used);
	crag_window_apply(qp);
}

static void
pause_until(struct crag_qp *qp, uint64_t time)
{
	qp->sr.resume_at = MAX(qp->sr.resume_at, time);
	qp->selective |= CRAG_SR_PAUSED;
}

static bool
is_early(const struct crag_selective *sr)
{
	return sr->drains < EARLY_DRAINS && sr->window.base < SHORTEST_EPOCH / ROUND_TRIPS_AN_EPOCH;
}

static uint64_t
epoch_of(const struct crag_selective *sr)
{
	uint64_t epoch = SHORTEST_EPOCH;

	while (epoch < LONGEST_EPOCH && epoch / ROUND_TRIPS_AN_EPOCH < sr->window.base)
		epoch *= 2;
	return is_early(sr) ? epoch / EARLY_SPEEDUP : epoch;
}

/* The clock of the host that receives the QP's data. */
static uint64_t
receiver_clock(const struct crag_qp *qp)
{
	const struct crag_sq *sq = &qp->sq;
	bool reads = qp->req.reads ||
		     (sq->fetched != sq->retired &&
		      crag_sent_kind(crag_sq_record(sq, sq->retired)) == CRAG_REQUEST_READ);

	return qp->worker->now + (reads ? 0 : qp->sr.peer_clock);
}

/*
 * A QP that meets a queue never sees the base round trip. So it pauses when an epoch begins, and
 * probes once the queue has drained. Epochs follow the receiver's clock, so that all who fill the
 * link to one host pause together.
 */
void
crag_window_end_epoch(struct crag_qp *qp)
{
	struct crag_selective *sr = &qp->sr;
	uint64_t now = qp->worker->now, began = sr->epoch_end;
	uint64_t drain = MIN(sr->window.previous, epoch_of(sr) / 4);
	bool congested = sr->window.congested;

	/* It has been idle, and the path may be full by now. */
	if (began && now - began > IDLE_NS)
		crag_delay_limit(&sr->window, CRAG_WINDOW_MAX);
	sr->drain_ns = 0;
	if (!is_early(sr))
		crag_delay_end_epoch(&sr->window);
	if (congested && now < began + drain) {
		sr->drains += is_early(sr);
		sr->window.congested = false;
		sr->drain_began = began;
		sr->drain_ns = 2 * drain;
		sr->measure_at = began + drain;
		/* Paced QPs keep their distances. */
		pause_until(qp, MAX(sr->resume_at, began) + drain + drain / 4);
	}

	/* The margin keeps a boundary from counting twice when the clocks have drifted. */
	uint64_t epoch = epoch_of(sr), margin = epoch / 16;

	sr->epoch_end = now + margin + epoch - (receiver_clock(qp) + margin) % epoch;
}

bool
crag_window_paused(struct crag_qp *qp)
{
	struct crag_selective *sr = &qp->sr;
	uint64_t now = qp->worker->now;

	if (now >= sr->epoch_end)
		crag_window_end_epoch(qp);
	if (sr->measure_at && now >= sr->measure_at) {
		sr->measure_at = 0;
		qp->selective |= CRAG_SR_PROBE_DUE;
		crag_qp_wake_at(qp, now);
		return true;
	}
	if (now >= sr->resume_at) {
		qp->selective &= ~CRAG_SR_PAUSED;
		return false;
	}
	crag_qp_wake_at(qp, sr->measure_at ?: sr->resume_at);
	return true;
}

/* A READ request that exceeds the window is made up for by a pause. */
void
crag_window_pace(struct crag_qp *qp, uint32_t packets)
{
	const struct crag_delay_window *window = &qp->sr.window;

	if (packets > crag_delay_packets(window))
		pause_until(qp, qp->worker->now + MIN(qp->req.round_trip,
						      (uint64_t)window->base + LONGEST_QUEUE_NS) *
							  packets * CRAG_DELAY_SCALE /
							  window->size);
}
