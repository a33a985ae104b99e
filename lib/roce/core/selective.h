/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP and a worker keep for selective repeat. Only roce/selective changes it. */
#pragma once

#include <sys/queue.h>

#include "roce/cc/delay.h"
#include "roce/wire/selective.h"

/* The most PSNs that a QP has in flight. From the start of a word it fits a bitmap of 8192. */
#define CRAG_SPAN_MAX 8128

/* A QP's `selective`. Without any of them it is a standard QP, and its `sr` is not touched. */
enum crag_selective_flag {
	CRAG_SR_REQUESTER = 1 << 0, /* the peer has agreed */
	CRAG_SR_RESPONDER = 1 << 1, /* the QP has agreed */
	CRAG_SR_OFFERING = 1 << 2,
	CRAG_SR_PROBE_DUE = 1 << 3,
	CRAG_SR_SACK_DUE = 1 << 4,
	CRAG_SR_REPLAYS_DUE = 1 << 5,
	CRAG_SR_RECOVERING = 1 << 6, /* it has a scoreboard */
	CRAG_SR_HOLDING = 1 << 7,    /* early requests */
	CRAG_SR_READY = 1 << 8,	     /* it is in the worker's list */
	CRAG_SR_SPRAYING = 1 << 9,
	CRAG_SR_SHORT_TURNS = 1 << 10,
	CRAG_SR_NARROW = 1 << 11, /* one READ request can exceed its window */
	CRAG_SR_PAUSED = 1 << 12,
};

/* With one of these, the QP needs its turn and its timer though it has nothing to send. */
#define CRAG_SR_BUSY                                                                               \
	(CRAG_SR_PROBE_DUE | CRAG_SR_SACK_DUE | CRAG_SR_REPLAYS_DUE | CRAG_SR_RECOVERING |         \
	 CRAG_SR_HOLDING)

struct crag_paths {
	uint64_t surveyed_at;
	uint32_t answered_after; /* how long the first answer to that survey took; or 0 */
	uint32_t usable;
	uint8_t survey;
	uint8_t untried; /* by that survey */
	bool narrowed;	 /* a path has fallen behind since */
	uint8_t last;	 /* of a turn */
};

struct crag_selective {
	/* The requester. */
	uint64_t epoch_end;
	struct crag_delay_window window;
	uint32_t generation; /* of the responses that it accepts */
	struct crag_scoreboard *board;
	uint64_t resume_at;  /* when its pause ends */
	uint64_t measure_at; /* when to probe within that pause; or 0 */
	/* What is sent from the first of these, for as long as the second, meets a drained queue.
	 */
	uint32_t drain_began;
	uint32_t drain_ns;
	uint32_t peer_clock; /* less the QP's own */
	uint32_t nonce;
	uint32_t probes;       /* sent, which numbers them */
	uint32_t probe_echoed; /* the newest that has been answered, or that has become void */
	uint32_t probed_at;
	uint32_t sack_taken; /* the newest's number */
	uint32_t reorder_ns; /* how long a missing packet may still come */
	union {
		uint32_t offer_psn; /* the first unacknowledged one, at the last offer */
		uint32_t old_peer;  /* after a stop: the QP that may hold its packets until
				       `resume_at` */
	};
	uint64_t offer_at;
	struct crag_paths paths;
	uint16_t duplicates; /* that the peer has reported */
	bool resent_in_vain; /* in this round */
	uint8_t drains : 4;  /* counted while they are the early ones */
	uint8_t offers : 4;

	/* The responder. */
	uint32_t agreed_at;    /* the first PSN whose response had not been sent then */
	struct crag_sack sack; /* the next, as far as it is known */
	struct crag_hold *requests;
	struct crag_replays *replays;

	TAILQ_ENTRY(crag_qp) ready_link;
};

/* An early packet. Its bytes lie in its `buffer`, or else behind this. */
struct crag_held {
	struct crag_packet packet;
	union {
		uint32_t end; /* of its PSNs */
		struct crag_held *next_spare;
	};
};

/* How a worker keeps a received frame beyond its round, by the packet's `buffer`. */
struct crag_buffer_ops {
	void (*keep)(void *buffer);
	void (*release)(void *buffer);
};

struct crag_selective_worker {
	TAILQ_HEAD(, crag_qp) ready; /* the QPs whose first held packet may be delivered */
	const struct crag_buffer_ops *buffers;
	struct crag_held *spares; /* one for each further buffer that it may keep */
	uint32_t held;		  /* in packets, as roce/selective/hold.c charges them */
	uint32_t boards;
	/* The worker's count of wrong ICRCs, and until when it checks all that it holds. */
	uint64_t corrupt;
	uint64_t wary_until;
	bool has_core; /* of its own. The engine sets this */
	/* The last QP that waited for a single packet, and how long that counts. It may have gone.
	 */
	const void *waiter;
	uint64_t waits_until;
};
