/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's end: takes SACKs and early responses, and follows its agreement. */
#include <sys/param.h>

#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"
#include "roce/selective/private.h"

/* After this many probes in a row without an answer, the path may be broken. */
#define SILENT_PROBES 4

#define WAITER_NS 10000000

/* Each new generation wastes all that is in flight, so it halves a window that is larger. */
#define WINDOW_OF_CHANGING_READS 64

static void
progress(struct crag_qp *qp, uint32_t packets, uint64_t round_trip)
{
	struct crag_selective *sr = &qp->sr;
	uint32_t left = qp->sq.high - qp->sq.unacked;

	if (!left && packets == 1 && round_trip) {
		qp->worker->sr.waiter = qp;
		qp->worker->sr.waits_until = qp->worker->now + WAITER_NS;
	}
	qp->req.backoff = 0;

	bool used = 2 * (left + packets) >= qp->req.window;

	/* A QP that sends little has no use for its window, and is spared those cache lines. */
	if (!used && !(qp->selective & CRAG_SR_TURNS) && !crag_delays_waiter(qp))
		return;
	if (crag_unlikely(qp->worker->now >= sr->epoch_end))
		crag_window_end_epoch(qp);
	sr->window.used |= used;
	if (crag_unlikely(qp->selective & CRAG_SR_RECOVERING)) {
		sr->board->changed = true;
	} else {
		crag_delay_count(&sr->window, packets, 0);
		if (round_trip)
			crag_window_measured(qp, round_trip);
	}
}

/* Without a scoreboard to spare, the QP goes back N until the next SACK. */
static struct crag_scoreboard *
open_board(struct crag_qp *qp)
{
	struct crag_scoreboard *board = crag_scoreboard_open(qp);

	qp->req.timing = false;
	if (!board && !qp->req.rewound)
		crag_recovery_loss(qp);
	crag_qp_schedule(qp);
	return board;
}

static void
hold_response(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn)
{
	struct crag_scoreboard *board = qp->sr.board;

	board->changed = true;
	crag_psn_raise(&board->overtaken, psn);
	qp->sr.resent_in_vain |= crag_hold_add(qp, &board->responses, packet, psn, 1,
					       qp->sq.unacked) == CRAG_HOLD_DUPLICATE;
	crag_qp_schedule(qp);
}

static void
take_early(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn, uint8_t nak)
{
	struct crag_scoreboard *board = open_board(qp);
	bool has_result = packet->op.flags & (CRAG_IS_READ | CRAG_IS_ATOMIC);

	if (!board)
		return;
	board->changed = true;
	crag_psn_raise(&board->expected, nak ? psn : psn + 1);
	crag_psn_raise(&board->overtaken, psn);
	/* Any other NAK comes again when the request does. */
	if (has_result || nak > CRAG_NAK_SEQUENCE)
		hold_response(qp, packet, psn);
}

static void
silence(struct crag_qp *qp)
{
	/* The probe measures the round trip. The packet that is being timed may be lost. */
	qp->req.timing = false;
	qp->selective |= CRAG_SR_PROBE_DUE;
	if (qp->req.backoff > SILENT_PROBES)
		crag_paths_survey(qp);
	crag_qp_schedule(qp);
}

static void
go_back(struct crag_qp *qp)
{
	crag_scoreboard_close(qp);
	qp->sr.probe_echoed = qp->sr.probes;
	crag_delay_limit(&qp->sr.window, CRAG_WINDOW_MAX);
	crag_window_apply(qp);
}

/* The peer may have been reset. If it has not, its next SACK renews the agreement. */
static void
give_up(struct crag_qp *qp)
{
	go_back(qp);
	qp->req.scheme = NULL;
	qp->selective &= ~(CRAG_SR_REQUESTER | CRAG_SR_PROBE_DUE | CRAG_SR_SHORT_TURNS |
			   CRAG_SR_NARROW | CRAG_SR_PAUSED);
	qp->selective |= CRAG_SR_OFFERING;
	qp->sr.offers = 0;
	qp->sr.offer_at = qp->sr.resume_at = qp->sr.measure_at = 0;
	crag_window_open(qp);
	crag_selective_show(qp);
}

const struct crag_scheme crag_selective_scheme = {progress, take_early, silence, go_back, give_up};

static void
agree(struct crag_qp *qp, const struct crag_sack *sack)
{
	struct crag_selective *sr = &qp->sr;

	qp->selective = (qp->selective | CRAG_SR_REQUESTER) & ~(CRAG_SR_OFFERING | CRAG_SR_PAUSED);
	sr->resume_at = 0;
	qp->req.scheme = &crag_selective_scheme;
	qp->req.probing = qp->req.backoff = 0;
	/* The packet that is being timed may have been resent. */
	qp->req.probe_due = qp->req.rewound = qp->req.timing = false;
	/* A program that asks for all that Crag advertises gets all that the peer has. */
	if (qp->attr.max_rd_atomic >= CRAG_DEFAULT_RD_ATOMIC &&
	    sack->read_depth > qp->attr.max_rd_atomic)
		qp->req.read_depth = sack->read_depth;
	sr->generation = sack->generation;
	sr->duplicates = sack->duplicates;
	/* An offer that was lost speaks of congestion. */
	if (!sr->window.size)
		crag_delay_init(&sr->window,
				sack->probe.number == 1 ? qp->req.window : CRAG_WINDOW_MIN);
	crag_window_apply(qp);
	crag_qp_schedule(qp);
	crag_selective_show(qp);
	CRAG_COUNT(qp->worker, sr_agreements);
}

static void
adopt_generation(struct crag_qp *qp, uint32_t generation)
{
	qp->sr.generation = generation;
	crag_delay_limit(
		&qp->sr.window,
		MAX(crag_min(crag_delay_packets(&qp->sr.window), qp->sq.psn - qp->sq.unacked) / 2,
		    WINDOW_OF_CHANGING_READS));
	if (qp->sr.board)
		crag_scoreboard_void_responses(qp);
}

void
crag_sender_take_response(struct crag_qp *qp, const struct crag_packet *packet)
{
	const struct crag_sq *sq = &qp->sq;
	uint32_t ahead = (crag_bth_generation(packet->bth) - qp->sr.generation) % CRAG_GENERATIONS;
	uint32_t psn = crag_psn_widen(packet->psn, sq->unacked);

	if (!ahead && !crag_before(psn, sq->unacked)) {
		/* Only a checked one acknowledges the requests before it, as the first must. */
		if (qp->sr.board && crag_before(psn, sq->high) &&
		    !(packet->op.flags & CRAG_IS_FIRST) && crag_hold_trusts(qp->worker, packet))
			hold_response(qp, packet, psn);
		else
			crag_completer_receive(qp, packet);
	} else if (!crag_worker_verify(qp->worker, packet)) {
		return;
	} else if (ahead && ahead < CRAG_GENERATIONS / 2) {
		adopt_generation(qp, qp->sr.generation + ahead);
		crag_completer_receive(qp, packet);
	} else {
		qp->sr.resent_in_vain |= !ahead;
		CRAG_COUNT(qp->worker, drop_stale_response);
	}
}

/* Returns the PSN before which all was sent ahead of a probe that is answered for the first time.
 */
static uint32_t
take_echo(struct crag_qp *qp, const struct crag_sack *sack)
{
	const struct crag_probe *echo = &sack->probe;
	struct crag_selective *sr = &qp->sr;

	if (echo->number - sr->probe_echoed - 1 >= sr->probes - sr->probe_echoed)
		return qp->sq.unacked;

	uint64_t round_trip = (uint64_t)((uint32_t)qp->worker->now - echo->time) + 1;
	uint32_t psn = crag_psn_widen(echo->psn, qp->sq.unacked);

	sr->probe_echoed = echo->number;
	if (sack->prompt) {
		crag_recovery_measured(qp, round_trip);
		crag_window_measured(qp, round_trip);
	}
	/* A very old one's PSN may have come round again. */
	return crag_before(qp->sq.psn, psn) ? qp->sq.unacked : psn;
}

void
crag_sender_take_sack(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_selective *sr = &qp->sr;
	const struct crag_sq *sq = &qp->sq;
	struct crag_sack sack;

	crag_sack_get(packet, &sack);
	sack.psn = crag_psn_widen(sack.psn, sq->unacked);
	sack.served = crag_psn_widen(sack.served, sq->unacked);
	if (!sr->probes || sack.probe.nonce != sr->nonce || crag_before(sq->high, sack.psn) ||
	    crag_before(sack.psn, sack.served)) {
		CRAG_COUNT(qp->worker, drop_selective_refused);
		return;
	}
	if (!(qp->selective & CRAG_SR_REQUESTER)) {
		/* It has gone back for want of a scoreboard, and would only do so again. */
		if (qp->req.rewound && !crag_scoreboard_available(qp))
			return;
		agree(qp, &sack);
	} else if (!crag_before(sr->sack_taken, sack.number)) {
		CRAG_COUNT(qp->worker, drop_stale_response);
		return;
	}
	sr->sack_taken = sack.number;
	sr->peer_clock = sack.time - qp->worker->now;
	sr->resent_in_vain |= sack.duplicates != sr->duplicates;
	sr->duplicates = sack.duplicates;
	if (crag_before(sr->generation, sack.generation))
		adopt_generation(qp, sack.generation);
	else if (sr->generation != sack.generation)
		sack.served = sq->unacked;
	crag_paths_take_sack(qp, &sack);

	uint32_t passed = take_echo(qp, &sack);

	if (crag_before(sq->unacked, sack.psn))
		crag_completer_acknowledge(qp, sack.psn);
	if (qp->req.rnr_until || qp->req.probing || sq->unacked == sq->psn)
		return;
	if (sr->board || packet->size || crag_before(sq->unacked, sack.served) ||
	    (crag_before(sack.psn, passed) && crag_before(sq->unacked, passed))) {
		if (open_board(qp))
			crag_scoreboard_take_sack(qp, &sack, packet, passed);
	}
}
