/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds outgoing frames in the worker's burst. crag_worker_transmit adds any missing ICRC. */
#pragma once

#include "roce/core/sgl.h"
#include "roce/wire/build.h"

/* How long to wait before looking again at a neighbour that is being resolved. */
#define CRAG_RESOLVE_POLL_NS 100000

/* Below this, summing all of a burst's packets at its end is faster than a fused copy. */
#define CRAG_FUSE_MIN 256

struct crag_draft {
	struct crag_frame *frame;
	uint8_t *bth;
	uint8_t *extension;
	uint8_t *payload;
	uint32_t size;
};

static inline enum crag_egress
crag_frame_egress(struct crag_worker *worker, const struct crag_route *route, uint64_t hop)
{
	switch (crag_hop_state(hop)) {
	case CRAG_HOP_READY:
		return route->multicast ? CRAG_EGRESS_WIRE | CRAG_EGRESS_LOCAL : CRAG_EGRESS_WIRE;
	case CRAG_HOP_LOCAL:
		return CRAG_EGRESS_LOCAL;
	case CRAG_HOP_NO_ROUTE:
		CRAG_COUNT(worker, drop_no_route);
		return CRAG_EGRESS_NONE;
	default:
		CRAG_COUNT(worker, drop_no_neighbour);
		return CRAG_EGRESS_NONE;
	}
}

/*
 * Adds a frame with `size` bytes of payload to the burst, which must have room, and writes it up to
 * the end of the BTH. The frame is withheld if the fault of `on_fault` later cancels it.
 */
static inline __attribute__((always_inline)) struct crag_draft
crag_frame_begin(struct crag_worker *worker, const struct crag_route *route, uint64_t hop,
		 struct crag_bth bth, uint32_t size, struct crag_fault_target on_fault)
{
	struct crag_frame *frame = &worker->burst.frames[worker->burst.count++];
	struct crag_opcode op = crag_opcodes[bth.opcode];
	uint32_t pad = -size & 3;
	uint32_t length = op.length + size + pad;
	uint8_t *at = frame->bytes + route->bth;

	crag_route_write(route, hop, frame->bytes, length + CRAG_ICRC_LEN);
	crag_put_bth(at, bth, CRAG_PKEY, pad);
	crag_put_pad(at + op.length, size);
	frame->end = route->bth + length;
	frame->length = frame->end + CRAG_ICRC_LEN;
	frame->l3 = route->l3;
	frame->network = route->network;
	frame->egress = crag_frame_egress(worker, route, hop);
	frame->summed = false;
	frame->on_fault = on_fault;
	return (struct crag_draft){frame, at, at + op.extension, at + op.length, size};
}

/* Gives a complete frame its ICRC, unless that was summed while the payload was copied. */
static inline void
crag_frame_seal(struct crag_frame *frame)
{
	if (!frame->summed)
		crag_packet_seal(frame->bytes + frame->l3, frame->network, frame->end - frame->l3);
}

/* Copies and sums the payload of a frame whose headers are complete. */
static inline void
crag_frame_fill(void *filled, const uint8_t *payload, uint32_t size)
{
	struct crag_frame *frame = filled;
	uint32_t headers = frame->end - frame->l3 - size - (-size & 3);
	uint32_t icrc =
		crag_icrc.fill(frame->bytes + frame->l3, frame->network, headers, payload, size);

	crag_put_icrc(frame->bytes + frame->end, icrc);
	frame->summed = true;
}

/* Takes the whole payload from one span. The headers must be complete. */
static inline __attribute__((always_inline)) void
crag_frame_load(struct crag_worker *worker, const struct crag_draft *draft, struct crag_span span)
{
	struct crag_frame *frame = draft->frame;
	bool fuses = draft->size >= CRAG_FUSE_MIN;

	if (fuses && span.region->direct) {
		crag_frame_fill(frame, crag_span_enter(span), draft->size);
		crag_span_leave(span, &frame->on_fault);
	} else if (!fuses || !span.region->bank ||
		   !crag_span_load_staged(&worker->copier, span, crag_frame_fill, frame,
					  draft->size, &frame->on_fault)) {
		crag_span_load(&worker->copier, span, draft->payload, draft->size,
			       &frame->on_fault);
	}
}

static inline __attribute__((always_inline)) void
crag_frame_gather(struct crag_worker *worker, const struct crag_draft *draft, struct crag_sgl sgl)
{
	const struct crag_fault_target *on_fault = &draft->frame->on_fault;

	for (uint32_t done = 0, size; done < draft->size; done += size) {
		struct crag_span span;

		size = crag_sgl_next(&sgl, draft->size - done, &span);
		if (!size) {
			crag_fault_report(on_fault);
			return;
		}
		if (size == draft->size)
			crag_frame_load(worker, draft, span);
		else
			crag_span_load(&worker->copier, span, draft->payload + done, size,
				       on_fault);
	}
}
