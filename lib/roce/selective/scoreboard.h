/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which of a requester's packets in flight have arrived, and which are lost. A QP has a scoreboard
 * only while it meets loss or reordering. Only the QP's engine may call these.
 *
 * A PSN is missing if its request or its response has not arrived, though something that was sent
 * later has. It is lost if it stays missing for the QP's `reorder_ns`. Once resent, it is not
 * missing again before the peer has answered a later probe.
 */
#pragma once

#include "roce/selective/hold.h"

struct crag_scoreboard {
	/* The responder has executed all before `expected`, and answered all before `served`. */
	uint32_t expected;
	uint32_t served;
	uint32_t overtaken; /* a response has come that was first sent after all before this */
	uint32_t passed;    /* something has reached it that was sent after all before this */
	/* The bitmap of its newest SACK, which replaces the last, since it may drop what it held.
	 */
	uint32_t held_from;
	uint32_t held_words;
	uint64_t held[CRAG_SET_PSNS / CRAG_WORD_PSNS];

	struct crag_hold *responses;
	bool changed;	    /* since the last review */
	uint32_t gone;	    /* PSNs in flight that are not in the network: arrived or lost */
	uint32_t delivered; /* a running count of the PSNs that have arrived */
	bool troubled;	    /* the last review found a packet out of order */
	uint64_t review_at;
	uint64_t needed_at; /* the last review that did */

	uint32_t known; /* the sets are valid up to this PSN */
	struct crag_psn_set answered, suspected, lost, resent;
	/* When each was first suspected; or the number of the last probe before it was resent. */
	uint32_t marks[CRAG_SET_PSNS];
};

/* Whether the QP's user and engine may have another. */
bool crag_scoreboard_available(const struct crag_qp *qp);
/* Returns the QP's scoreboard, which it makes if need be; or NULL. */
struct crag_scoreboard *crag_scoreboard_open(struct crag_qp *qp);
void crag_scoreboard_close(struct crag_qp *qp);

/* The SACK's PSNs have been widened. `passed` is that of a probe that it is the first to answer. */
void crag_scoreboard_take_sack(struct crag_qp *qp, const struct crag_sack *sack,
			       const struct crag_packet *packet, uint32_t passed);
/* Drops the held responses, since the responder is sending them all again. */
void crag_scoreboard_void_responses(struct crag_qp *qp);

/* Brings `lost` and `gone` up to date. Returns how many more packets it has taken for lost. */
uint32_t crag_scoreboard_review(struct crag_qp *qp);

/*
 * Resends lost packets while fewer than `window` PSNs are in the network, and until the burst holds
 * `limit` frames. Returns whether it stopped at that limit.
 */
bool crag_scoreboard_resend(struct crag_qp *qp, uint64_t hop, uint32_t window, unsigned int limit);

static inline void
crag_psn_raise(uint32_t *psn, uint32_t least)
{
	if (crag_before(*psn, least))
		*psn = least;
}
