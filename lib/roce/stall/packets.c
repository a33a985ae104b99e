/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds the packets that arrive for a stalled QP, and delivers them later. */
#include <stdlib.h>

#include "roce/stall/private.h"

#define MOST_HELD_PACKETS 1024
/* The most payload of one job. Two such jobs fit a relay's ring. */
#define JOB_BYTES (CRAG_RELAY_BYTES / 2)
/*
 * After a stall this long, a peer's requests get RNR NAKs, so that the peer does not run out of
 * retries. The NAKs do not come sooner because they fail a peer that allows no RNR retries.
 */
#define RNR_AFTER_NS 200000000

static void
hold(struct crag_stall *stall, const struct crag_packet *packet, crag_packet_taker *take)
{
	size_t size = packet->length + CRAG_ICRC_LEN;
	struct held_packet *held = NULL;

	if (stall->held_count == MOST_HELD_PACKETS || crag_stall_over_limit(stall->qp) ||
	    !(held = malloc(sizeof(*held) + size))) {
		CRAG_COUNT(stall->qp->worker, drop_memory_stalled);
		return;
	}
	held->take = take;
	held->packet = *packet;
	crag_packet_move(&held->packet, held->bytes);
	STAILQ_INSERT_TAIL(&stall->held, held, link);
	stall->held_count++;
	crag_stall_charge_owner(stall->qp, (ssize_t)(sizeof(*held) + packet->length));
}

void
crag_stall_drop_packet(struct crag_stall *stall)
{
	struct held_packet *held = STAILQ_FIRST(&stall->held);

	STAILQ_REMOVE_HEAD(&stall->held, link);
	stall->held_count--;
	crag_stall_charge_owner(stall->qp, -(ssize_t)(sizeof(*held) + held->packet.length));
	free(held);
}

/* Whether the packet's stores could go behind those of a job that is being collected. */
static bool
may_join(const struct crag_stall *stall, const struct crag_packet *packet)
{
	return !stall->has_atomic && !stall->frame_count && stall->job_bytes < JOB_BYTES &&
	       !(packet->op.flags & CRAG_HAS_IETH);
}

/* Whether the packet is a request of a peer that the client has kept waiting for long. */
static bool
calls_for_nak(const struct crag_stall *stall, const struct crag_packet *packet)
{
	const struct crag_qp *qp = stall->qp;

	return stall->phase == STALL_WAITING && qp->worker->now - stall->since > RNR_AFTER_NS &&
	       crag_qp_reliable(qp) && !(packet->op.flags & CRAG_IS_RESPONSE) &&
	       crag_route_is_from_peer(&qp->route, packet);
}

bool
crag_stall_keeps_packet(struct crag_qp *qp, const struct crag_packet *packet,
			crag_packet_taker *take)
{
	struct crag_stall *stall = qp->stall;

	if (!stall && crag_stall_over_limit(qp)) {
		CRAG_COUNT(qp->worker, drop_memory_stalled);
		return true;
	}
	if (!stall)
		return false;
	if (stall->phase == STALL_COLLECTING && !stall->held_count && may_join(stall, packet)) {
		qp->worker->copier.deferring = true;
		return false;
	}
	if (!calls_for_nak(stall, packet)) {
		hold(stall, packet, take);
		return true;
	}
	CRAG_COUNT(qp->worker, drop_memory_stalled);
	stall->nak_due = true;
	crag_qp_schedule(qp);
	return true;
}

bool
crag_stall_admits(const struct crag_qp *qp, const struct crag_packet *packet)
{
	const struct crag_stall *stall = qp->stall;

	if (!stall)
		return !crag_stall_over_limit(qp);
	return stall->phase == STALL_OPEN ||
	       (stall->phase == STALL_COLLECTING && may_join(stall, packet));
}

void
crag_stall_deliver(struct crag_qp *qp, const struct crag_packet *packet, crag_packet_taker *take)
{
	struct crag_copier *copier = &qp->worker->copier;

	copier->deferring = qp->stall && qp->stall->phase == STALL_COLLECTING;
	take(qp, packet);
	if (copier->deferring)
		crag_stall_collect(qp);
}

/* The worker must not settle in the middle of a burst, so this stops when `recv_cqes` is full. */
void
crag_stall_replay(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;
	struct crag_worker *worker = qp->worker;

	for (unsigned int n = 0; n < CRAG_RECV_CQES && worker->recv_cqe_count < CRAG_RECV_CQES;
	     n++) {
		const struct held_packet *held = STAILQ_FIRST(&stall->held);

		if (!held || !crag_stall_admits(qp, &held->packet))
			break;
		crag_stall_deliver(qp, &held->packet, held->take);
		crag_stall_drop_packet(stall);
	}
}
