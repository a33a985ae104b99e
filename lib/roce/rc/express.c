/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/rc/express.h"
#include "roce/core/request.h"
#include "roce/rc/recovery.h"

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

static uint32_t
budget(const struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	const struct crag_requester *req = &qp->req;
	uint32_t in_flight = req->psn - req->unacked, built = qp->worker->burst.count;

	if (qp->state != IBV_QPS_RTS || req->failure || req->fault.cause || req->probing ||
	    in_flight >= req->window || built >= limit ||
	    (crag_hop_state(hop) != CRAG_HOP_READY && crag_hop_state(hop) != CRAG_HOP_LOCAL))
		return 0;
	return crag_min(crag_min(req->window - in_flight, limit - built),
			req->sent_mask + 1 - (req->fetched - req->retired));
}

/* `known`, the region of the request before, spares the look-up: no window's key is an lkey. */
static inline bool
resolve(const struct crag_qp *qp, struct crag_region **known, struct crag_sge sge,
	struct crag_span *span)
{
	struct crag_region *region = *known;

	if (region && region->key == sge.lkey) {
		*span = (struct crag_span){region, sge.addr - region->iova};
		return crag_range_within(sge.addr, sge.length, region->iova, region->length);
	}

	struct crag_span found;

	if (!crag_key_resolve(&qp->worker->shared->keys, &qp->accessor, sge.lkey, sge.addr,
			      sge.length, 0, &found))
		return false;
	*known = found.region;
	*span = found;
	return true;
}

static inline struct crag_draft
begin_anew(struct crag_qp *qp, uint64_t hop, uint8_t opcode, uint32_t psn, uint32_t size)
{
	struct crag_bth bth = {
		.qpn = qp->attr.dest_qpn,
		.psn = psn,
		.opcode = CRAG_RC | (opcode == IBV_WR_SEND ? CRAG_SEND_ONLY : CRAG_WRITE_ONLY),
		.ack_request = true,
	};

	return crag_frame_begin(qp->worker, &qp->route, hop, bth, size,
				crag_requester_blame(qp, psn));
}

static inline struct crag_draft
begin_like(struct crag_burst *burst, const struct crag_draft *model, uint32_t psn)
{
	struct crag_frame *frame = &burst->frames[burst->count++];
	const uint8_t *from = model->frame->bytes;
	uint8_t *to = frame->bytes;
	struct crag_draft draft = {frame, to + (model->bth - from), to + (model->extension - from),
				   to + (model->payload - from), model->size};

	*frame = *model->frame;
	frame->bytes = to;
	frame->summed = false;
	frame->blame.psn = psn;
	memcpy(to, from, MOST_HEADERS);
	crag_put32(draft.bth + 8, CRAG_BTH_ACK_REQUEST | (psn & CRAG_24_BITS));
	if (draft.size & 3)
		crag_put32(draft.payload + (draft.size & ~3u), 0);
	return draft;
}

bool
crag_express_run(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	struct crag_requester *req = &qp->req;
	struct crag_worker *worker = qp->worker;
	const struct crag_ring ring = req->ring;
	const uint32_t first = req->fetched, end = first + budget(qp, hop, limit);
	const uint32_t mtu = crag_qp_mtu(qp);
	uint32_t position = first, psn = req->psn;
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
		if (flags & IBV_SEND_INLINE ? size > ring.stride - sizeof(slot.head)
					    : slot.head.num_sge != 1 || !req->max_sge ||
						      !resolve(qp, &known, slot.sge, &span))
			break;

		uint64_t shape = (uint64_t)opcode << 32 | size;
		struct crag_draft draft;

		if (position != first && shape == model.shape)
			draft = begin_like(&worker->burst, &model.draft, psn);
		else
			model = (struct model){shape,
					       draft = begin_anew(qp, hop, opcode, psn, size)};
		if (opcode == IBV_WR_RDMA_WRITE)
			crag_put_reth(draft.extension, slot.head.remote.addr, slot.head.remote.rkey,
				      size);
		if (span.region)
			crag_frame_load(worker, &draft, span);
		else
			memcpy(draft.payload, &shared->sge, size);
		*crag_sent_at(qp, position) = (struct crag_sent){psn, size, opcode, flags};
	}
	if (position == first)
		return false;
	crag_recovery_sent(qp);
	req->cursor = req->fetched = position;
	req->psn = req->high = req->next = psn;
	return worker->burst.count == limit && crag_ring_has(&ring, position);
}
