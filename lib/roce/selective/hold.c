/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/selective/hold.h"

#include <stdlib.h>

#include "roce/core/frame.h"
#include "roce/core/runqueue.h"
#include "roce/selective/selective.h"

/* The hold itself is charged as the packets that would take as much memory. */
#define HOLD_CHARGE ((int)(sizeof(struct crag_hold) / CRAG_MAX_MTU) + 1)
#define WARY_NS 1000000000

static void
charge(struct crag_qp *qp, int packets)
{
	qp->tenant->held += packets;
	qp->worker->sr.held += packets;
}

static bool
has_room(const struct crag_qp *qp, unsigned int packets)
{
	return qp->tenant->held + packets <= CRAG_HELD_BY_USER &&
	       qp->worker->sr.held + packets <= CRAG_HELD_BY_ENGINE;
}

bool
crag_hold_trusts(struct crag_worker *worker, const struct crag_packet *packet)
{
	uint64_t corrupt = worker->counters.value[CRAG_COUNTER_rx_icrc_encapsulated];

	if (corrupt != worker->sr.corrupt) {
		worker->sr.corrupt = corrupt;
		worker->sr.wary_until = worker->now + WARY_NS;
	}
	return packet->size >= CRAG_FUSE_MIN && worker->now >= worker->sr.wary_until;
}

static void
add_spare(struct crag_selective_worker *worker, struct crag_held *held)
{
	held->next_spare = worker->spares;
	worker->spares = held;
}

void
crag_selective_allow_buffers(struct crag_worker *worker, const struct crag_buffer_ops *buffers,
			     struct crag_held *records, unsigned int count)
{
	worker->sr.buffers = buffers;
	while (count--)
		add_spare(&worker->sr, &records[count]);
}

/* Keeps the packet's own buffer while the engine can spare it, and else a copy. */
static struct crag_held *
keep(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_selective_worker *worker = &qp->worker->sr;
	struct crag_held *held = worker->spares;

	if (held && packet->buffer) {
		worker->spares = held->next_spare;
		worker->buffers->keep(packet->buffer);
		held->packet = *packet;
	} else if ((held = malloc(sizeof(*held) + packet->length + CRAG_ICRC_LEN))) {
		held->packet = *packet;
		crag_packet_move(&held->packet, (uint8_t *)(held + 1));
	} else {
		return NULL;
	}
	charge(qp, 1);
	return held;
}

void
crag_held_free(struct crag_qp *qp, struct crag_held *held)
{
	charge(qp, -1);
	if (held->packet.buffer) {
		qp->worker->sr.buffers->release(held->packet.buffer);
		add_spare(&qp->worker->sr, held);
	} else {
		free(held);
	}
}

static struct crag_hold *
open_hold(struct crag_qp *qp, uint32_t psn)
{
	struct crag_hold *hold = malloc(sizeof(*hold));

	if (hold) {
		hold->first = hold->end = psn;
		hold->covered = (struct crag_psn_set){0};
		charge(qp, HOLD_CHARGE);
	}
	return hold;
}

enum crag_hold_result
crag_hold_add(struct crag_qp *qp, struct crag_hold **hold, const struct crag_packet *packet,
	      uint32_t psn, uint32_t packets, uint32_t expected)
{
	uint32_t end = psn + packets;
	struct crag_held *held = NULL;

	crag_hold_next(qp, hold, expected);
	if (end - expected <= CRAG_SPAN_MAX) {
		if (*hold && crag_set_next(&(*hold)->covered, psn, end) != end)
			return CRAG_HOLD_DUPLICATE;
		if (has_room(qp, *hold ? 1 : 1 + HOLD_CHARGE))
			held = keep(qp, packet);
	}
	if (held && !*hold)
		*hold = open_hold(qp, psn);
	if (!held || !*hold) {
		if (held)
			crag_held_free(qp, held);
		CRAG_COUNT(qp->worker, drop_hold_full);
		return CRAG_HOLD_FULL;
	}

	struct crag_hold *own = *hold;

	held->end = end;
	own->packets[psn % CRAG_SET_PSNS] = held;
	crag_set_change(&own->covered, psn, end, true);
	if (crag_before(psn, own->first))
		own->first = psn;
	if (crag_before(own->end, end))
		own->end = end;
	own->changed_at = qp->worker->now;
	CRAG_COUNT(qp->worker, sr_held_packets);
	crag_add_alone(&qp->held, 1);
	return CRAG_HOLD_KEPT;
}

struct crag_held *
crag_hold_take(struct crag_qp *qp, struct crag_hold **hold)
{
	struct crag_hold *own = *hold;
	struct crag_held *held = own->packets[own->first % CRAG_SET_PSNS];

	crag_set_change(&own->covered, own->first, held->end, false);
	own->first = crag_set_next(&own->covered, held->end, own->end);
	own->changed_at = qp->worker->now;
	if (own->first == own->end) {
		charge(qp, -HOLD_CHARGE);
		free(own);
		*hold = NULL;
	} else {
		const struct crag_packet *next = &own->packets[own->first % CRAG_SET_PSNS]->packet;

		__builtin_prefetch(next->l3);
		__builtin_prefetch(next->payload + CRAG_CACHE_LINE);
		__builtin_prefetch(next->buffer);
	}
	return held;
}

const struct crag_packet *
crag_hold_next(struct crag_qp *qp, struct crag_hold **hold, uint32_t expected)
{
	while (*hold && crag_before((*hold)->first, expected))
		crag_held_free(qp, crag_hold_take(qp, hold));
	return *hold && (*hold)->first == expected
		       ? &(*hold)->packets[expected % CRAG_SET_PSNS]->packet
		       : NULL;
}

void
crag_hold_clear(struct crag_qp *qp, struct crag_hold **hold)
{
	while (*hold)
		crag_held_free(qp, crag_hold_take(qp, hold));
}

bool
crag_hold_expired(struct crag_qp *qp, const struct crag_hold *hold)
{
	if (!hold)
		return false;
	if (qp->worker->now - hold->changed_at >= CRAG_HOLD_EXPIRY_NS)
		return true;
	crag_qp_wake_at(qp, hold->changed_at + CRAG_HOLD_EXPIRY_NS);
	return false;
}
