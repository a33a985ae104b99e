/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/carry.h"

#include <stdlib.h>
#include <string.h>

#define EVENT_SOURCE(type) CRAG_WEAK_LINK(type, events.link), CRAG_LINK(type, events.owner)

CRAG_LAYOUT(crag_ah, CRAG_LINK(crag_ah, pd), CRAG_LINK(crag_ah, route.hop));

CRAG_LAYOUT(crag_cq, CRAG_LINK(crag_cq, ring.slots), CRAG_LINK(crag_cq, shared),
	    CRAG_FILE(crag_cq, channel), EVENT_SOURCE(crag_cq));

CRAG_LAYOUT(crag_rq, CRAG_LINK(crag_rq, ring.slots), CRAG_LINK(crag_rq, pd),
	    CRAG_LINK(crag_rq, xrcd), CRAG_LINK(crag_rq, cq), EVENT_SOURCE(crag_rq));

/* Its place with its worker is made anew: see roce/sched/carry.c. */
CRAG_LAYOUT(crag_qp, CRAG_LINK(crag_qp, worker), CRAG_ZERO(crag_qp, tenant),
	    CRAG_LINK(crag_qp, stall), CRAG_LINK(crag_qp, accessor.pd), CRAG_LINK(crag_qp, xrcd),
	    CRAG_LINK(crag_qp, shared), CRAG_LINK(crag_qp, bell), CRAG_LINK(crag_qp, send_cq),
	    CRAG_LINK(crag_qp, recv_cq), CRAG_LINK(crag_qp, rq), CRAG_ZERO(crag_qp, watch),
	    CRAG_ZERO(crag_qp, run_link), CRAG_ZERO(crag_qp, next_touched),
	    CRAG_ZERO(crag_qp, timer.link), CRAG_LINK(crag_qp, sq.ring.slots),
	    CRAG_LINK(crag_qp, sq.sent), CRAG_ZERO(crag_qp, req.scheme),
	    CRAG_LINK(crag_qp, resp.receive.sge), CRAG_LINK(crag_qp, resp.responses),
	    CRAG_LINK(crag_qp, route.hop), CRAG_LINK(crag_qp, sr.board),
	    CRAG_LINK(crag_qp, sr.requests), CRAG_LINK(crag_qp, sr.replays),
	    CRAG_ZERO(crag_qp, sr.ready_link), CRAG_PART(crag_qp, own_rq, crag_rq),
	    CRAG_LINK(crag_qp, space), CRAG_ZERO(crag_qp, raw), CRAG_WEAK_LINK(crag_qp, failure),
	    EVENT_SOURCE(crag_qp));

static CRAG_LAYOUT(crag_sent);
static CRAG_LAYOUT(crag_response);
static CRAG_LAYOUT(crag_listeners);

static CRAG_LAYOUT_IN_PARTS(crag_shared, "keys link congestion stamp worker_count workers atomics",
			    CRAG_VALUE(crag_shared, qps.next), CRAG_VALUE(crag_shared, srqs.next),
			    CRAG_VALUE(crag_shared, ahs.next), CRAG_LINK(crag_shared, listeners),
			    CRAG_VALUE(crag_shared, mtu), CRAG_LINK(crag_shared, flows),
			    CRAG_VALUE(crag_shared, congestion.rate.line),
			    CRAG_VALUE(crag_shared, epoch), CRAG_LINK(crag_shared, events.sources));

/* Between two rounds a worker has nothing but its counters that its QPs cannot bring back. */
static CRAG_LAYOUT_IN_PARTS(
	crag_worker,
	"shared index pressure max_plain_ecn now runnable touched recv_cqe_count stall_count "
	"notice_count next_watch evicted_count prefetching rd_atomic_sent completions starts "
	"watches sr lanes burst counters "
	"recv_cqes notices evicted copier relays wheel epoch");

void
crag_counters_carry(struct crag_image *image, struct crag_counters *counters)
{
#define X(name) #name,
	static const char *const names[] = {CRAG_COUNTERS(X)};
#undef X
	size_t count = crag_carry_fact(image, CRAG_COUNTER_END);

	for (size_t i = 0; i < count; i++) {
		uint64_t value = CRAG_CARRY_FACT(image, counters->value[i]);
		char name[64] = "";

		if (!crag_image_loads(image))
			snprintf(name, sizeof(name), "%s", names[i]);
		CRAG_CARRY_VALUE(image, name);
		for (int own = 0; crag_image_loads(image) && value && own < CRAG_COUNTER_END; own++)
			if (!strcmp(name, names[own]))
				crag_counter_add(counters, own, value);
	}
}

void
crag_shared_carry(struct crag_image *image, struct crag_shared *shared)
{
	unsigned int workers = crag_carry_fact(image, shared->worker_count);

	crag_carry_at(image, &crag_shared_layout, shared);
	crag_carry_address(image, &shared->atomics, sizeof(shared->atomics));

	const struct crag_listeners *listeners = shared->listeners;

	CRAG_CARRY_WITH_TAIL(image, crag_listeners, listeners,
			     listeners->count * sizeof(*listeners->list));
	for (unsigned int i = 0; i < workers; i++) {
		struct crag_worker *worker = shared->workers[crag_heir_of(shared, i)];

		crag_carry_at(image, &crag_worker_layout, worker);
		crag_carry_address(image, worker, 1);
		crag_carry_address(image, &worker->relays.unclaimed, 1);
		crag_carry_address(image, &worker->relays.finished, 1);
		crag_counters_carry(image, &worker->counters);
	}
}

static size_t
list_size(const struct crag_qp *qp)
{
	return (uintptr_t)qp->sq.sent - (uintptr_t)qp->resp.receive.sge;
}

size_t
crag_qp_carried_size(const struct crag_qp *qp)
{
	return list_size(qp) + (qp->sq.sent_mask + 1) * crag_sent_layout.size;
}

/* Many QPs have never answered a READ. The last slot tells of a count that has wrapped. */
static void
carry_responses(struct crag_image *image, const struct crag_responder *resp)
{
	size_t room = resp->response_mask + 1, size = crag_response_layout.size;
	size_t used = CRAG_CARRY_FACT(image,
				      resp->response_count >= room || resp->responses[room - 1].kind
					      ? room
					      : resp->response_count);
	struct crag_response *own = crag_image_loads(image) ? calloc(room, size) : resp->responses;

	if (!own)
		crag_image_refuse(image, "it is out of memory: free some");
	crag_carry_address(image, own, room * size);
	crag_carry_bytes(image, own, used * size);
}

/* Only the records that are in use are copied, since a deep queue has far more. */
void
crag_qp_carry_records(struct crag_image *image, struct crag_qp *qp, void *records)
{
	struct crag_sent *sent = (struct crag_sent *)((uint8_t *)records + list_size(qp));

	crag_carry_address(image, records, crag_qp_carried_size(qp));
	crag_carry_bytes(image, records, qp->resp.receive.held ? list_size(qp) : 0);
	for (uint32_t at = qp->sq.retired, count; at != qp->sq.fetched; at += count) {
		count = crag_min(qp->sq.fetched - at,
				 qp->sq.sent_mask + 1 - (at & qp->sq.sent_mask));
		crag_carry_bytes(image, &sent[at & qp->sq.sent_mask], count * sizeof(*sent));
	}
	if (qp->resp.responses)
		carry_responses(image, &qp->resp);
	if (qp->events.pending)
		crag_carry_text(image, qp->failure);
}
