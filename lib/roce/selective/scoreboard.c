/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/selective/scoreboard.h"

#include <stdlib.h>

#include "roce/rc/rc.h"
#include "roce/rc/rules.h"

#define BOARDS_OF_USER 1024
#define BOARDS_OF_ENGINE 2048

bool
crag_scoreboard_available(const struct crag_qp *qp)
{
	return qp->tenant->boards < BOARDS_OF_USER && qp->worker->sr.boards < BOARDS_OF_ENGINE;
}

struct crag_scoreboard *
crag_scoreboard_open(struct crag_qp *qp)
{
	struct crag_scoreboard *board = qp->sr.board;

	if (board || !crag_scoreboard_available(qp) || !(board = malloc(sizeof(*board))))
		return board;
	memset(board, 0, offsetof(struct crag_scoreboard, marks));
	board->expected = board->served = board->overtaken = board->passed = board->known =
		qp->sq.unacked;
	board->delivered = qp->sq.unacked;
	board->changed = true;
	board->needed_at = qp->worker->now;
	qp->worker->sr.boards++;
	qp->tenant->boards++;
	qp->selective |= CRAG_SR_RECOVERING | CRAG_SR_PROBE_DUE;
	return qp->sr.board = board;
}

void
crag_scoreboard_close(struct crag_qp *qp)
{
	if (!qp->sr.board)
		return;
	crag_hold_clear(qp, &qp->sr.board->responses);
	free(qp->sr.board);
	qp->sr.board = NULL;
	qp->worker->sr.boards--;
	qp->tenant->boards--;
	qp->selective &= ~CRAG_SR_RECOVERING;
}

void
crag_scoreboard_take_sack(struct crag_qp *qp, const struct crag_sack *sack,
			  const struct crag_packet *packet, uint32_t passed)
{
	struct crag_scoreboard *board = qp->sr.board;

	board->held_from = crag_word_start(sack->psn);
	board->held_words = crag_min(packet->size, sizeof(board->held)) / sizeof(uint64_t);
	for (uint32_t i = 0; i < board->held_words; i++) {
		memcpy(&board->held[i], packet->payload + i * sizeof(uint64_t), sizeof(uint64_t));
		/* A packet that is held unchecked may have a PSN that was never sent. */
		board->held[i] =
			le64toh(board->held[i]) &
			crag_word_before(board->held_from + i * CRAG_WORD_PSNS, qp->sq.psn);
		if (board->held[i])
			crag_psn_raise(&passed, board->held_from + (i + 1) * CRAG_WORD_PSNS -
							__builtin_clzll(board->held[i]));
	}
	crag_psn_raise(&board->expected, sack->psn);
	crag_psn_raise(&board->passed, passed);
	board->served = sack->served;
	board->changed = true;
}

void
crag_scoreboard_void_responses(struct crag_qp *qp)
{
	struct crag_scoreboard *board = qp->sr.board;

	crag_hold_clear(qp, &board->responses);
	board->served = board->overtaken = qp->sq.unacked;
	board->changed = true;
}

/* Takes in the PSNs that have been sent since the last review. */
static void
extend(struct crag_scoreboard *board, const struct crag_sq *sq)
{
	uint32_t position = sq->cursor - (sq->cursor == sq->fetched);

	crag_psn_raise(&board->known, sq->unacked);
	crag_set_change(&board->suspected, board->known, sq->psn, false);
	crag_set_change(&board->lost, board->known, sq->psn, false);
	crag_set_change(&board->resent, board->known, sq->psn, false);
	for (uint32_t end = sq->psn; crag_before(board->known, end); position--) {
		const struct crag_sent *sent = crag_sq_record(sq, position);
		uint32_t psn = sent->psn;

		crag_psn_raise(&psn, board->known);
		if (crag_before(psn, end)) {
			crag_set_change(&board->answered, psn, end,
					crag_sent_kind(sent) >= CRAG_REQUEST_READ);
			end = psn;
		}
	}
	board->known = sq->psn;
}

/* The requests that have reached the responder. */
static uint64_t
arrived_word(const struct crag_scoreboard *board, uint32_t at)
{
	uint32_t index = (at - board->held_from) / CRAG_WORD_PSNS;

	return crag_word_before(at, board->expected) |
	       (index < board->held_words ? board->held[index] : 0);
}

/* Returns whether the missing PSN is lost now. */
static bool
judge(struct crag_qp *qp, struct crag_scoreboard *board, uint32_t psn)
{
	uint32_t *mark = &board->marks[psn % CRAG_SET_PSNS];
	uint64_t now = qp->worker->now, bit = crag_word_bit(psn);

	if (crag_set_has(&board->resent, psn)) {
		if (!crag_before(*mark, qp->sr.probe_echoed))
			return false;
		CRAG_SET_WORD(&board->resent, psn) &= ~bit;
	}
	if (!crag_set_has(&board->suspected, psn)) {
		CRAG_SET_WORD(&board->suspected, psn) |= bit;
		*mark = now;
	}

	uint32_t waited = (uint32_t)now - *mark;

	if (waited >= qp->sr.reorder_ns)
		return true;
	if (now + qp->sr.reorder_ns - waited < board->review_at)
		board->review_at = now + qp->sr.reorder_ns - waited;
	return false;
}

uint32_t
crag_scoreboard_review(struct crag_qp *qp)
{
	struct crag_scoreboard *board = qp->sr.board;
	const struct crag_sq *sq = &qp->sq;
	uint32_t newly_lost = 0;

	crag_hold_next(qp, &board->responses, sq->unacked);
	extend(board, sq);
	crag_psn_raise(&board->expected, sq->unacked);
	crag_psn_raise(&board->passed, sq->unacked);
	crag_psn_raise(&board->served, sq->unacked);
	crag_psn_raise(&board->overtaken, sq->unacked);
	if (crag_before(board->held_from + CRAG_SET_PSNS, sq->unacked))
		board->held_words = 0;
	board->changed = false;
	board->troubled = false;
	board->gone = 0;
	board->delivered = sq->unacked;
	board->review_at = CRAG_NEVER;
	for (uint32_t at = crag_word_start(sq->unacked); crag_before(at, sq->psn);
	     at += CRAG_WORD_PSNS) {
		uint64_t flying =
			crag_word_before(at, sq->psn) & ~crag_word_before(at, sq->unacked);
		uint64_t arrived = arrived_word(board, at);
		uint64_t answered = CRAG_SET_WORD(&board->answered, at);
		uint64_t here =
			board->responses ? CRAG_SET_WORD(&board->responses->covered, at) : 0;
		uint64_t done = flying & (here | (arrived & ~answered));
		uint64_t served = crag_word_before(at, board->served) |
				  (crag_word_before(at, board->overtaken) &
				   ~CRAG_SET_WORD(&board->resent, at));
		uint64_t missing =
			flying & ~done &
			((~arrived & crag_word_before(at, board->passed)) | (answered & served));
		uint64_t lost = CRAG_SET_WORD(&board->lost, at) & missing, fresh = 0;

		CRAG_SET_WORD(&board->suspected, at) &= missing;
		for (uint64_t left = missing & ~lost; left; left &= left - 1)
			if (judge(qp, board, at + __builtin_ctzll(left)))
				fresh |= left & -left;
		CRAG_SET_WORD(&board->lost, at) = lost | fresh;
		board->gone += __builtin_popcountll(done | lost | fresh);
		/* A lost READ request is one packet, and says nothing of the responses' path. */
		newly_lost += __builtin_popcountll(fresh & (arrived | ~answered));
		board->delivered += __builtin_popcountll(done);
		board->troubled |= missing || done;
	}
	if (board->troubled)
		board->needed_at = qp->worker->now;
	return newly_lost;
}

/* Returns how many PSNs the packet at `psn` is to ask for, and may move it to an earlier one. */
static uint32_t
choose_range(const struct crag_qp *qp, uint32_t position, uint32_t *psn, uint32_t room)
{
	const struct crag_scoreboard *board = qp->sr.board;
	const struct crag_sent *sent = crag_sq_record(&qp->sq, position);
	uint32_t end = crag_sq_end_psn(&qp->sq, position), count = 1;

	if (crag_sent_kind(sent) != CRAG_REQUEST_READ)
		return 1;
	/* A request that never arrived must go as it first did. */
	if (!crag_before(*psn, board->expected)) {
		*psn -= (*psn - sent->psn) & (qp->req.read_chunk - 1);
		return crag_rd_atomic_packets(qp, sent, *psn, end);
	}
	room = crag_min(room, crag_rd_atomic_packets(qp, sent, *psn, end));
	while (count < room && crag_set_has(&board->lost, *psn + count))
		count++;
	return count;
}

bool
crag_scoreboard_resend(struct crag_qp *qp, uint64_t hop, uint32_t window, unsigned int limit)
{
	struct crag_scoreboard *board = qp->sr.board;
	const struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;
	uint32_t psn = sq->unacked, position = sq->acked;

	while ((psn = crag_set_next(&board->lost, psn, board->known)) != board->known) {
		uint32_t flying = sq->psn - sq->unacked - board->gone;

		position = crag_sq_find(sq, position, psn);
		/* All else may be waiting for the first, so the window does not hold that back. */
		if ((flying >= window && psn != sq->unacked && psn != board->expected) ||
		    req->fault.cause || (req->failure && !crag_before(position, req->failed_at)))
			break;
		if (qp->worker->burst.count >= limit)
			return true;

		uint32_t count =
			choose_range(qp, position, &psn, window - crag_min(flying, window));

		crag_requester_resend(qp, hop, position, psn, count);
		for (uint32_t end = psn + count; psn != end; psn++) {
			board->gone -= crag_set_has(&board->lost, psn) && board->gone;
			board->marks[psn % CRAG_SET_PSNS] = qp->sr.probes;
		}
		crag_set_change(&board->lost, psn - count, psn, false);
		crag_set_change(&board->suspected, psn - count, psn, false);
		crag_set_change(&board->resent, psn - count, psn, true);
		qp->req.backoff = 0;
		if (!crag_before(psn, board->known))
			break;
	}
	return false;
}
