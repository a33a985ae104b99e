/* SPDX-License-Identifier: BSD-3-Clause */
/* A requester's turn: what is lost, then new requests, then probes. */
#include "roce/core/watch.h"
#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"
#include "roce/selective/private.h"
#include "roce/wire/build.h"

/* A scoreboard is kept this long, and this many round trips, after it was last needed. */
#define LINGER_NS 200000
#define LINGER_ROUND_TRIPS 8

/* While it recovers, since a packet that was held measures nothing. */
#define PROBES_A_ROUND_TRIP 4

#define LOSSES_FOR_TWINS 3
#define OFFER_POLL_NS 1000000

static void
review(struct crag_qp *qp)
{
	struct crag_scoreboard *board = qp->sr.board;
	uint64_t now = qp->worker->now;

	if (board->changed || now >= board->review_at) {
		uint32_t before = board->delivered, lost = crag_scoreboard_review(qp);

		/* Outside recovery, a QP that sends little counts no deliveries to set against
		 * this. */
		if (2 * (qp->sq.psn - qp->sq.unacked) >= crag_delay_packets(&qp->sr.window))
			crag_delay_count(&qp->sr.window,
					 crag_before(before, board->delivered)
						 ? board->delivered - before
						 : 0,
					 lost);
	}
	if (qp->sq.unacked == qp->sq.high || crag_hold_expired(qp, board->responses) ||
	    (!board->troubled &&
	     now - board->needed_at > LINGER_NS + LINGER_ROUND_TRIPS * qp->req.round_trip))
		crag_scoreboard_close(qp);
	else if (board->review_at != CRAG_NEVER)
		crag_qp_wake_at(qp, board->review_at);
}

/* Returns whether probes are left. */
static bool
survey(struct crag_qp *qp, uint64_t hop)
{
	struct crag_paths *paths = &qp->sr.paths;

	while (paths->untried && crag_burst_has_room(qp)) {
		uint8_t path = --paths->untried;

		crag_route_toggle_path(&qp->route, path);
		crag_probe_send(qp, hop, paths->survey, path);
		crag_route_toggle_path(&qp->route, path);
	}
	return paths->untried;
}

/*
 * A lost READ request keeps the responder idle for a round trip, so each is sent twice while
 * packets are being lost. Neither has AckReq, which tells the later from a request to repeat the
 * responses.
 */
static void
add_twins(struct crag_qp *qp, unsigned int first)
{
	struct crag_burst *burst = &qp->worker->burst;

	for (unsigned int end = burst->count; first < end && burst->count + 1 < burst->room;
	     first++) {
		const struct crag_frame *frame = &burst->frames[first];
		struct crag_frame *twin = &burst->frames[burst->count];
		uint8_t *bytes = twin->bytes, *bth = frame->bytes + qp->route.bth;

		if (*bth != (qp->transport | CRAG_READ_REQUEST))
			continue;
		crag_put_psn(bth, crag_get32(bth + 8), false);
		*twin = *frame;
		twin->bytes = memcpy(bytes, frame->bytes, frame->length);
		burst->count++;
	}
}

static bool
send_requests(struct crag_qp *qp, uint64_t hop, unsigned int limit, bool has_requests)
{
	uint32_t psn = qp->sq.psn;
	bool more = false, paused = crag_window_paused(qp);

	if (qp->selective & CRAG_SR_RECOVERING) {
		review(qp);
		if (qp->sr.board && !qp->req.rnr_until && !qp->sr.measure_at)
			more = crag_scoreboard_resend(
				qp, hop, paused ? 0 : crag_delay_packets(&qp->sr.window), limit);
		crag_window_apply(qp);
	}
	if (more || paused || !has_requests)
		return more;

	unsigned int first = qp->worker->burst.count;
	bool twins = psn == qp->sq.high && qp->sr.board &&
		     (qp->sr.window.noise || qp->sr.window.lost >= LOSSES_FOR_TWINS);

	more = crag_requester_run(qp, hop, limit);
	if (twins && qp->req.reads)
		add_twins(qp, first);
	/* A packet that is held says nothing of the round trip. Probes measure that. */
	qp->req.timing &= !qp->sr.board;
	if (qp->selective & CRAG_SR_NARROW)
		crag_window_pace(qp, qp->sq.psn - psn);
	return more;
}

/* For a QP whose peer may hold packets from before its reset. */
static bool
awaits_answer(struct crag_qp *qp)
{
	if (qp->worker->now >= qp->sr.resume_at)
		qp->selective &= ~CRAG_SR_PAUSED;
	if (!(qp->selective & CRAG_SR_PAUSED))
		return false;
	if (!crag_ring_has(&qp->sq.ring, qp->sq.fetched))
		crag_qp_await_request(qp);
	else if (qp->selective & CRAG_SR_OFFERING)
		crag_qp_wake_at(qp, qp->worker->now + OFFER_POLL_NS);
	crag_qp_wake_at(qp, qp->sr.resume_at);
	return true;
}

bool
crag_selective_request(struct crag_qp *qp, uint64_t hop, unsigned int limit, bool has_requests)
{
	struct crag_burst *burst = &qp->worker->burst;
	unsigned int first = burst->count;
	uint64_t resent = qp->resent;

	if (!(qp->selective & CRAG_SR_REQUESTER) || !crag_qp_is_sending(qp))
		return has_requests && !awaits_answer(qp) && crag_requester_run(qp, hop, limit);

	bool sprays = qp->selective & CRAG_SR_SPRAYING;
	uint8_t path = sprays ? crag_paths_choose(&qp->sr.paths) : 0;

	/* While it recovers, a probe follows each resend, and shows what has become of it. */
	if ((qp->selective & CRAG_SR_RECOVERING) && limit == burst->room && limit > first + 1)
		limit--;
	crag_route_toggle_path(&qp->route, path);

	bool more = send_requests(qp, hop, limit, has_requests);

	if ((qp->selective & CRAG_SR_RECOVERING) && burst->count != first &&
	    (qp->resent != resent || (uint32_t)qp->worker->now - qp->sr.probed_at >
					     qp->req.round_trip / PROBES_A_ROUND_TRIP)) {
		qp->selective |= CRAG_SR_PROBE_DUE;
		crag_recovery_expect(qp);
	}
	if ((qp->selective & CRAG_SR_PROBE_DUE) && crag_burst_has_room(qp)) {
		qp->selective &= ~CRAG_SR_PROBE_DUE;
		qp->sr.probed_at = qp->worker->now;
		crag_probe_send(qp, hop, 0, path);
	}
	crag_route_toggle_path(&qp->route, path);
	more |= sprays && survey(qp, hop);
	if ((qp->selective & CRAG_SR_SHORT_TURNS) && burst->count >= crag_window_turn(qp))
		burst->room = burst->count;
	return more || (qp->selective & CRAG_SR_PROBE_DUE);
}
