/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/rc/express.h"
#include "roce/rc/recovery.h"
#include "roce/rc/rules.h"

/* Ethernet with a tag, IPv6, UDP, BTH and RETH, rounded up to whole vectors. */
#define MOST_HEADERS 96

struct slot {
	struct crag_send_wqe head;
	struct crag_sge sge;
};

/* A frame of this run. Those of the same shape differ from it only in PSN, RETH and payload. */
struct model {
	uint64_t shape;
	struct crag_draft draft;
};

/* The most packets that a run may have. */
static uint32_t
budget(const struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	uint32_t built = qp->worker->burst.count;

	/* Without a usable hop, requester.c counts each frame as dropped. */
	if (qp->req.probing || built >= limit ||
	    (crag_hop_state(hop) != CRAG_HOP_READY && crag_hop_state(hop) != CRAG_HOP_LOCAL))
		return 0;
	return crag_min(crag_window_room(qp), limit - built);
}

/* A request that names the same region as the one before, which is `known`, needs no look-up. */
static inline bool
resolve(const struct crag_qp *qp, struct crag_region **known, struct crag_sge sge,
	struct crag_span *span)
{
	struct crag_region *region = *known;

	if (region && region->key == sge.lkey)
		return crag_region_resolve(region, sge.addr, sge.length, span);

	struct crag_span found;

	if (!crag_key_resolve(&qp->worker->shared->keys, &qp->accessor, sge.lkey, sge.addr,
			      sge.length, 0, &found))
		return false;
	*known = found.region;
	*span = found;
	return true;
}

static inline struct crag_draft
begin_anew(struct crag_qp *qp, uint64_t hop, struct crag_sent sent)
{
	return crag_frame_begin(qp->worker, &qp->route, hop,
				crag_message_bth(qp, &sent, sent.psn, true), sent.length,
				crag_requester_on_fault(qp, sent.psn));
}

static inline __attribute__((always_inline)) struct crag_draft
begin_like(struct crag_burst *burst, const struct crag_draft *model, uint32_t psn, bool ack_request)
{
	struct crag_frame *frame = &burst->frames[burst->count++];
	const uint8_t *from = model->frame->bytes;
	uint8_t *to = frame->bytes;
	struct crag_draft draft = {frame, to + (model->bth - from), to + (model->extension - from),
				   to + (model->payload - from), model->size};

	*frame = *model->frame;
	frame->bytes = to;
	frame->summed = false;
	frame->on_fault.psn = psn;
	memcpy(to, from, MOST_HEADERS);
	crag_put_psn(draft.bth, psn, ack_request);
	crag_put_pad(draft.payload, draft.size);
	return draft;
}

bool
crag_express_run(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	struct crag_sq *sq = &qp->sq;
	struct crag_worker *worker = qp->worker;
	const struct crag_ring ring = sq->ring;
	const uint32_t records = crag_qp_may_fetch(qp) ? crag_sq_free_records(sq) : 0;
	const uint32_t first = sq->fetched, end = first + crag_min(records, budget(qp, hop, limit));
	const uint32_t mtu = crag_qp_mtu(qp);
	uint32_t position = first, psn = sq->psn;
	struct crag_region *known = NULL;
	struct model model = {0};

	for (; position != end && crag_ring_has(&ring, position); position++, psn++) {
		const struct slot *shared = crag_ring_slot(&ring, position);
		struct crag_span span = {0};
		struct slot slot;

		CRAG_COPY_OUT(&slot, shared);

		uint8_t opcode = slot.head.opcode, flags = slot.head.flags;
		uint32_t size = flags & IBV_SEND_INLINE ? slot.head.inline_length : slot.sge.length;

		if ((opcode != IBV_WR_RDMA_WRITE && opcode != IBV_WR_SEND) || size - 1 >= mtu ||
		    (flags & (IBV_SEND_FENCE | IBV_SEND_SOLICITED)))
			break;
		if (flags & IBV_SEND_INLINE
			    ? !crag_request_inline_fits(qp, size)
			    : slot.head.num_sge != 1 || !crag_request_list_fits(qp, 1) ||
				      !resolve(qp, &known, slot.sge, &span))
			break;

		struct crag_sent sent = {psn, size, opcode, flags};
		uint64_t shape = (uint64_t)opcode << 32 | size;
		struct crag_draft draft;

		if (position != first && shape == model.shape)
			draft = begin_like(&worker->burst, &model.draft, psn, true);
		else
			model = (struct model){shape, draft = begin_anew(qp, hop, sent)};
		if (opcode == IBV_WR_RDMA_WRITE)
			crag_put_reth(draft.extension, slot.head.remote.addr, slot.head.remote.rkey,
				      size);
		if (span.region)
			crag_frame_load(worker, &draft, span);
		else
			crag_copy_bytes(draft.payload, (const uint8_t *)&shared->sge, size);
		*crag_sq_record(sq, position) = sent;
	}
	if (position == first)
		return false;
	crag_recovery_sent(qp);
	crag_sq_fetch_and_send(sq, position - first);
	return worker->burst.count == limit && crag_ring_has(&ring, position);
}

bool
crag_express_middles(struct crag_qp *qp, const struct crag_request *request, uint32_t end,
		     uint64_t hop, unsigned int limit)
{
	struct crag_sq *sq = &qp->sq;
	struct crag_worker *worker = qp->worker;
	const struct crag_sent *sent = crag_sq_record(sq, sq->cursor);
	const uint32_t psn = sq->psn, mtu = crag_qp_mtu(qp);
	uint32_t count = crag_min(end - 1 - psn, budget(qp, hop, limit));
	struct crag_span span;

	if (!count || psn != sq->high || (sent->flags & IBV_SEND_INLINE))
		return false;

	struct crag_sgl sgl =
		crag_request_sgl(qp, request, CRAG_REQUEST_SEND, (psn - sent->psn) * mtu);

	count = crag_sgl_next(&sgl, count * mtu, &span) >> qp->mtu_shift;
	if (!count || crag_region_is_relayed(span.region))
		return false;

	/* All headers come first: the ICRC could not read fresh ones until they reach the cache. */
	struct crag_draft model =
		crag_frame_begin(worker, &qp->route, hop, crag_message_bth(qp, sent, psn, false),
				 mtu, crag_requester_on_fault(qp, psn));
	size_t headers = model.payload - model.frame->bytes;

	for (uint32_t i = 1; i < count; i++)
		begin_like(&worker->burst, &model, psn + i, crag_asks_for_ack(qp, psn + i));
	for (struct crag_frame *frame = model.frame; frame != model.frame + count; frame++) {
		struct crag_draft draft = {
			.frame = frame, .payload = frame->bytes + headers, .size = mtu};

		crag_frame_load(worker, &draft, span);
		span.offset += mtu;
	}
	crag_recovery_sent(qp);
	crag_sq_send(sq, count);
	return true;
}
