/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Selective repeat between two Crag hosts, for RC and XRC: see doc/selective-repeat.md. Each
 * direction of a connection agrees on it by itself. The receiving end holds early packets, and
 * feeds them to the standard responder and completer in PSN order. Only the QP's engine may call
 * these.
 */
#pragma once

#include "roce/core/qp.h"
#include "roce/image/image.h"

/* Lets the worker keep `count` buffers, and gives it a record for each. It copies further packets.
 */
void crag_selective_allow_buffers(struct crag_worker *worker, const struct crag_buffer_ops *buffers,
				  struct crag_held *records, unsigned int count);

/* For a QP that has been given its first PSN. It will make an offer when it first sends. */
void crag_selective_start(struct crag_qp *qp);
/* Frees all that the QP holds, and forgets both agreements. */
void crag_selective_stop(struct crag_qp *qp);

/* Drops the held packets and the scoreboard. Both ends recover from that as they do from loss. */
void crag_selective_forget(struct crag_qp *qp);
/* For a QP that has done that and been carried. The second follows once pointers are right. */
void crag_selective_carry(struct crag_image *image, struct crag_qp *qp);
void crag_selective_resume(struct crag_qp *qp);

/* `qp` is the one that the offer names, or NULL. */
void crag_selective_take_offer(struct crag_worker *worker, struct crag_qp *qp,
			       const struct crag_packet *packet, const struct crag_offer *offer);

/* Whether a response is of the generation that the QP accepts. */
static inline bool
crag_selective_is_current(const struct crag_qp *qp, const struct crag_packet *packet)
{
	return crag_bth_generation(packet->bth) == (qp->sr.generation & CRAG_BTH_GENERATION_MASK);
}

/* Whether a packet from the QP's peer is for the function after this, and not for the transport. */
static inline bool
crag_selective_intercepts(const struct crag_qp *qp, const struct crag_packet *packet)
{
	unsigned int flags = packet->op.flags;

	if (flags & CRAG_IS_SELECTIVE)
		return true;
	if (!(flags & CRAG_IS_RESPONSE))
		return packet->psn != (qp->resp.psn & CRAG_24_BITS) &&
		       (qp->selective & CRAG_SR_RESPONDER);
	return (flags & (CRAG_IS_READ | CRAG_IS_ATOMIC)) && (qp->selective & CRAG_SR_REQUESTER) &&
	       (!crag_selective_is_current(qp, packet) ||
		packet->psn != (qp->sq.unacked & CRAG_24_BITS));
}

void crag_selective_receive(struct crag_qp *qp, const struct crag_packet *packet);

/* Must follow each packet of a QP that has one of these flags. It may add the QP to `ready`. */
#define CRAG_SR_FOLLOWS (CRAG_SR_HOLDING | CRAG_SR_RECOVERING)
void crag_selective_follow(struct crag_qp *qp);

/*
 * For a QP in the worker's `ready`. The first returns the held packet that is next in order, or
 * takes the QP from the list and returns NULL. The second gives the packet to the transport.
 */
const struct crag_packet *crag_selective_next(struct crag_qp *qp);
void crag_selective_deliver(struct crag_qp *qp, const struct crag_packet *packet);

/* With none of these flags, a QP's turn needs neither of the two functions after this. */
#define CRAG_SR_TURNS                                                                              \
	(CRAG_SR_BUSY | CRAG_SR_OFFERING | CRAG_SR_SPRAYING | CRAG_SR_SHORT_TURNS |                \
	 CRAG_SR_NARROW | CRAG_SR_PAUSED)
/*
 * The first goes before the QP's responses: it sends offers, SACKs and repeated responses, and may
 * lower `limit`. The second takes the place of crag_requester_run, and sends no new request unless
 * `has_requests`. Each returns whether the QP has more to send.
 */
bool crag_selective_begin_turn(struct crag_qp *qp, uint64_t hop, unsigned int *limit);
bool crag_selective_request(struct crag_qp *qp, uint64_t hop, unsigned int limit,
			    bool has_requests);

/* Whether the QP's frames must be shown to the function after this, once they have their ICRC. */
static inline bool
crag_selective_audits(const struct crag_qp *qp)
{
	return (qp->selective & CRAG_SR_RESPONDER) && qp->resp.response_count;
}

/* Withholds each repeated response that differs from its first transmission. */
void crag_selective_audit(struct crag_qp *qp, struct crag_frame *frames, unsigned int count);
