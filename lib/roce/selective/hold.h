/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The packets that have come before their turn, in one direction of a QP. A hold exists only while
 * it has packets. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/qp.h"
#include "roce/selective/psn_set.h"

/* What the QPs of one user, and of all users, may hold on one engine. */
#define CRAG_HELD_BY_USER 16384
#define CRAG_HELD_BY_ENGINE 32768

/* How long packets are held while none comes or goes. */
#define CRAG_HOLD_EXPIRY_NS 250000000ull

struct crag_hold {
	uint32_t first; /* the lowest PSN that has a packet */
	uint32_t end;
	uint64_t changed_at;
	struct crag_psn_set covered; /* a READ request covers the PSNs of its responses */
	struct crag_held *packets[CRAG_SET_PSNS]; /* at the first PSN that each covers */
};

enum crag_hold_result {
	CRAG_HOLD_KEPT,
	CRAG_HOLD_DUPLICATE,
	CRAG_HOLD_FULL,
};

/*
 * Whether the packet may be held without a look at its ICRC, which is then checked only as it is
 * delivered. That spares a pass over a long packet. A wrong one is found a round trip late, so this
 * stops while the link is corrupting packets.
 */
bool crag_hold_trusts(struct crag_worker *worker, const struct crag_packet *packet);

/* The packet takes that many PSNs from `psn` on, which must lie after `expected`. */
enum crag_hold_result crag_hold_add(struct crag_qp *qp, struct crag_hold **hold,
				    const struct crag_packet *packet, uint32_t psn,
				    uint32_t packets, uint32_t expected);

/* Drops the packets before `expected`. Returns the one at it, or NULL. */
const struct crag_packet *crag_hold_next(struct crag_qp *qp, struct crag_hold **hold,
					 uint32_t expected);

/* Takes the first packet out. It stays valid until it is given to the function after this. */
struct crag_held *crag_hold_take(struct crag_qp *qp, struct crag_hold **hold);
void crag_held_free(struct crag_qp *qp, struct crag_held *held);

void crag_hold_clear(struct crag_qp *qp, struct crag_hold **hold);

/* Whether the hold has waited so long that the peer has gone. If not, it sets the QP's timer. */
bool crag_hold_expired(struct crag_qp *qp, const struct crag_hold *hold);
