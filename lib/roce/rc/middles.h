/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stores a train of middle packets, for the responder and the completer. Only the QP's engine may
 * call it.
 */
#pragma once

#include "roce/core/sgl.h"
#include "roce/wire/train.h"

struct crag_middles {
	uint32_t stored;
	bool ack_request; /* by any of those */
};

/* For mapped pages that only intact packets may touch: each is stored as the next is checked. */
static inline struct crag_middles
crag_middles_store_checked(struct crag_worker *worker, struct crag_train *train, uint32_t count,
			   struct crag_span span, struct crag_fault_target on_fault)
{
	const struct crag_packet *packet = &train->packet;
	const size_t headers = packet->payload - packet->l3, size = packet->size;
	struct crag_middles middles = {0};
	bool intact = crag_packet_intact(packet);

	for (; middles.stored < count && !on_fault.fault->cause; on_fault.psn++) {
		const uint8_t *payload = packet->payload;

		middles.ack_request |= intact && packet->ack_request;
		crag_train_advance(train);
		if (!intact) {
			CRAG_COUNT(worker, rx_icrc_encapsulated);
			break;
		}

		uint8_t *to = crag_span_enter(span);

		if (++middles.stored == count)
			memcpy(to, payload, size);
		else
			intact = crag_icrc.sum_beside(packet->l3, packet->network, headers, to,
						      payload, size) == crag_packet_icrc(packet);
		crag_span_leave(span, &on_fault);
		span.offset += size;
	}
	return middles;
}

/*
 * Takes up to `count` packets into `span`, which must have room for them. It ends after one that
 * is corrupt, which is taken but not stored, or whose store has failed. `sure` is crag_drain's.
 */
static inline __attribute__((always_inline)) struct crag_middles
crag_middles_store(struct crag_worker *worker, struct crag_train *train, uint32_t count,
		   struct crag_span span, bool sure, struct crag_fault_target on_fault)
{
	const struct crag_packet *packet = &train->packet;
	struct crag_middles middles = {0};

	if (crag_region_is_relayed(span.region))
		return middles;
	if (!sure && span.region->direct && !worker->copier.deferring &&
	    crag_store_may_follow(&worker->copier, &on_fault))
		return crag_middles_store_checked(worker, train, count, span, on_fault);
	for (; middles.stored < count && !on_fault.fault->cause; middles.stored++) {
		enum crag_drain result = crag_drain(worker, packet, span, sure, &on_fault);

		if (result == CRAG_DRAIN_NOT_TRIED && crag_worker_verify(worker, packet)) {
			crag_span_store(&worker->copier, span, packet->payload, packet->size, false,
					&on_fault);
		} else if (result != CRAG_DRAIN_STORED) {
			crag_train_advance(train);
			break;
		}
		middles.ack_request |= packet->ack_request;
		span.offset += packet->size;
		on_fault.psn++;
		crag_train_advance(train);
	}
	return middles;
}
