/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's side of a send queue, and the only file that moves its cursors. Any file may read
 * them. Only the QP's engine may call these.
 *
 * A request is fetched, sent, acknowledged and retired, in that order. Each of these steps has a
 * cursor among the ring's positions, and the first three have one among the PSNs too. A
 * retransmission moves `cursor` and `psn` back. No other cursor ever goes back.
 */
#pragma once

#include "roce/core/psn.h"
#include "roce/core/queue.h"
#include "roce/core/request_type.h"

/* What the requester keeps of a request from fetching it to completing it. */
struct crag_sent {
	uint32_t psn;
	uint32_t length;
	uint8_t opcode;
	uint8_t flags;
};

struct crag_sq {
	struct crag_ring ring;
	struct crag_sent *sent; /* the records of the requests from `retired` to `fetched` */
	uint32_t sent_mask;
	uint32_t max_sge;

	/* Positions: retired <= acked <= cursor <= fetched. */
	uint32_t retired; /* the first request that has not completed */
	uint32_t acked;	  /* the first that is not wholly acknowledged */
	uint32_t cursor;  /* the one to send now */
	uint32_t fetched; /* the first that has no record */
	/* PSNs: unacked <= psn <= high <= next. */
	uint32_t unacked;
	uint32_t psn;  /* to send now */
	uint32_t high; /* the first that was never sent */
	uint32_t next; /* for the next request that is fetched */
};

static inline struct crag_sent *
crag_sq_record(const struct crag_sq *sq, uint32_t position)
{
	return &sq->sent[position & sq->sent_mask];
}

static inline enum crag_request_kind
crag_sent_kind(const struct crag_sent *sent)
{
	return crag_request_types[sent->opcode].kind;
}

/* The first PSN after a fetched request. */
static inline uint32_t
crag_sq_end_psn(const struct crag_sq *sq, uint32_t position)
{
	return position + 1 == sq->fetched ? sq->next : crag_sq_record(sq, position + 1)->psn;
}

/* The position of the request that has `psn`, looking from `from` on; or else the last one's. */
static inline uint32_t
crag_sq_find(const struct crag_sq *sq, uint32_t from, uint32_t psn)
{
	while (from + 1 != sq->fetched && !crag_before(psn, crag_sq_end_psn(sq, from)))
		from++;
	return from;
}

/* How many more requests may be fetched before one is retired. */
static inline uint32_t
crag_sq_free_records(const struct crag_sq *sq)
{
	return sq->sent_mask + 1 - (sq->fetched - sq->retired);
}

/* Forgets all requests. The next is fetched from `position`, and begins at `psn`. */
static inline void
crag_sq_restart(struct crag_sq *sq, uint32_t position, uint32_t psn)
{
	sq->retired = sq->acked = sq->cursor = sq->fetched = position;
	sq->unacked = sq->psn = sq->high = sq->next = psn;
}

/* Fetching. */

/* Takes in the request at `fetched`, whose record is filled in, and gives it that many PSNs. */
static inline void
crag_sq_fetch(struct crag_sq *sq, uint32_t packets)
{
	sq->next += packets;
	sq->fetched++;
}

/* Changes how many PSNs the last fetched request has. None of them may have been sent. */
static inline void
crag_sq_resize_last(struct crag_sq *sq, uint32_t packets)
{
	sq->next = sq->psn + packets;
}

/* Sending. */

static inline void
crag_sq_send(struct crag_sq *sq, uint32_t packets)
{
	sq->psn += packets;
	if (crag_before(sq->high, sq->psn))
		sq->high = sq->psn;
}

/* For packets that no peer acknowledges. */
static inline void
crag_sq_send_unreliably(struct crag_sq *sq, uint32_t packets)
{
	sq->unacked = sq->high = sq->psn += packets;
}

/* Moves on from a request whose packets have all been sent. */
static inline void
crag_sq_advance(struct crag_sq *sq)
{
	/* Local and unreliable requests wait for no ACK. */
	if (sq->acked == sq->cursor++ && sq->unacked == sq->psn)
		sq->acked++;
}

/* Fetches and sends `count` requests of one packet each. All earlier ones must have been sent. */
static inline void
crag_sq_fetch_and_send(struct crag_sq *sq, uint32_t count)
{
	sq->cursor = sq->fetched += count;
	sq->high = sq->next = sq->psn += count;
}

/* Retransmitting. */

/* Goes back to the first unacknowledged PSN. */
static inline void
crag_sq_rewind(struct crag_sq *sq)
{
	sq->psn = sq->unacked;
	sq->cursor = sq->acked;
}

/* Goes to a PSN that has been sent and is not acknowledged. */
static inline void
crag_sq_seek(struct crag_sq *sq, uint32_t psn)
{
	sq->psn = psn;
	sq->cursor = crag_sq_find(sq, sq->acked, psn);
}

/* Must follow an acknowledgement, which may have overtaken a retransmission. */
static inline void
crag_sq_skip_acked(struct crag_sq *sq)
{
	if (crag_before(sq->psn, sq->unacked))
		sq->psn = sq->unacked;
	if (crag_before(sq->cursor, sq->acked))
		sq->cursor = sq->acked;
}

/* Acknowledging. With `hold_last`, the last fetched request is a local one that has not ended. */

/* Moves `acked` over the requests that are wholly acknowledged, local ones among them. */
static inline void
crag_sq_pass_finished(struct crag_sq *sq, bool hold_last)
{
	uint32_t last = sq->fetched - hold_last;

	while (sq->acked != last && !crag_before(sq->unacked, crag_sq_end_psn(sq, sq->acked)))
		sq->acked++;
}

/* Most of an ACK's work: passes the SENDs and WRITEs whose successors begin by `psn`. */
static inline void
crag_sq_pass_messages(struct crag_sq *sq, uint32_t psn)
{
	const struct crag_sent *sent = sq->sent;
	uint32_t mask = sq->sent_mask, acked = sq->acked;

	while (sq->fetched - acked > 1 && !crag_before(psn, sent[(acked + 1) & mask].psn) &&
	       crag_sent_kind(&sent[acked & mask]) < CRAG_REQUEST_READ)
		acked++;
	if (acked != sq->acked && crag_before(sq->unacked, sent[acked & mask].psn))
		sq->unacked = sent[acked & mask].psn;
	sq->acked = acked;
}

/*
 * Takes all before `psn` as acknowledged. Stops and returns false at a READ or an atomic, which
 * only its own response acknowledges.
 */
static inline bool
crag_sq_acknowledge(struct crag_sq *sq, uint32_t psn, bool hold_last)
{
	crag_sq_pass_messages(sq, psn);
	crag_sq_pass_finished(sq, hold_last);
	while (sq->unacked != psn) {
		if (crag_sent_kind(crag_sq_record(sq, sq->acked)) >= CRAG_REQUEST_READ)
			return false;

		uint32_t end = crag_sq_end_psn(sq, sq->acked);

		sq->unacked = crag_before(psn, end) ? psn : end;
		crag_sq_pass_finished(sq, hold_last);
	}
	return true;
}

/* For the READ response or atomic result at `unacked`. */
static inline void
crag_sq_accept_response(struct crag_sq *sq, bool hold_last)
{
	sq->unacked++;
	crag_sq_pass_finished(sq, hold_last);
}

/* For that many responses from `unacked` on, of which none is a READ's last. */
static inline void
crag_sq_accept_middles(struct crag_sq *sq, uint32_t count)
{
	sq->unacked += count;
}

/* Retiring. */

/* Frees the records before `end`, which is not beyond `acked`. */
static inline void
crag_sq_retire(struct crag_sq *sq, uint32_t end)
{
	sq->retired = end;
}
