/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Walks a scatter/gather list. The list may lie in a client's ring, so each entry is copied and
 * checked when it is used. Only an engine may call these.
 */
#pragma once

#include "roce/core/qp.h"

struct crag_sgl {
	const struct crag_table *keys;
	struct crag_accessor who;
	const struct crag_sge *next;
	unsigned int left;
	uint32_t skip; /* bytes of the list that lie before the first piece wanted */
	uint32_t access;
};

/* Returns the next piece's size, at most `most`; or 0 if its key is wrong or the list has ended. */
static inline __attribute__((always_inline)) uint32_t
crag_sgl_next(struct crag_sgl *sgl, uint32_t most, struct crag_span *span)
{
	while (sgl->left) {
		struct crag_sge sge;

		CRAG_COPY_OUT(&sge, sgl->next);
		sgl->next++;
		sgl->left--;
		if (sgl->skip >= sge.length) {
			sgl->skip -= sge.length;
			continue;
		}
		if (!crag_key_resolve(sgl->keys, &sgl->who, sge.lkey, sge.addr, sge.length,
				      sgl->access, span))
			return 0;

		uint32_t size = crag_min(sge.length - sgl->skip, most);

		span->offset += sgl->skip;
		sgl->skip = 0;
		return size;
	}
	return 0;
}

/* A bad piece raises the fault. */
static inline __attribute__((always_inline)) void
crag_sgl_store(struct crag_worker *worker, struct crag_sgl sgl, const uint8_t *from,
	       uint32_t length, const struct crag_fault_target *on_fault)
{
	while (length) {
		struct crag_span span;
		uint32_t size = crag_sgl_next(&sgl, length, &span);

		if (!size) {
			crag_fault_report(on_fault);
			return;
		}
		crag_span_store(&worker->copier, span, from, size, false, on_fault);
		from += size;
		length -= size;
	}
}

enum crag_drain {
	CRAG_DRAIN_NOT_TRIED,
	CRAG_DRAIN_STORED,
	CRAG_DRAIN_CORRUPT,
};

/*
 * Checks the ICRC while it moves the payload of the expected middle packet of a message. Pinned
 * pages get it only if it is intact. Mapped ones get it either way, so the range must be `sure` to
 * belong to the message, whose retransmission then overwrites what a corrupt packet left. That
 * holds for a WRITE and a READ, but only its last packet tells how long a SEND is.
 */
static inline __attribute__((always_inline)) enum crag_drain
crag_drain(struct crag_worker *worker, const struct crag_packet *packet, struct crag_span span,
	   bool sure, const struct crag_fault_target *on_fault)
{
	struct crag_copier *copier = &worker->copier;
	const struct crag_bank *bank = span.region->bank;

	if (copier->deferring ||
	    !(bank || (span.region->direct && sure && crag_store_may_follow(copier, on_fault))))
		return CRAG_DRAIN_NOT_TRIED;

	uint8_t *to = bank ? crag_copier_stage(copier, bank, packet->size) : crag_span_enter(span);
	uint32_t icrc = crag_icrc.drain(packet->l3, packet->network, packet->payload - packet->l3,
					to, packet->size);

	if (!bank)
		crag_span_leave(span, on_fault);
	if (icrc != crag_packet_icrc(packet)) {
		CRAG_COUNT(worker, rx_icrc_encapsulated);
		return CRAG_DRAIN_CORRUPT;
	}
	if (bank)
		crag_span_store_staged(copier, span, packet->size, false, on_fault);
	return CRAG_DRAIN_STORED;
}

static inline __attribute__((always_inline)) enum crag_drain
crag_sgl_drain(struct crag_worker *worker, const struct crag_packet *packet, struct crag_sgl sgl,
	       bool sure, const struct crag_fault_target *on_fault)
{
	struct crag_span span;
	uint32_t size = crag_sgl_next(&sgl, packet->size, &span);

	if (!size || size != packet->size)
		return CRAG_DRAIN_NOT_TRIED;
	return crag_drain(worker, packet, span, sure, on_fault);
}
