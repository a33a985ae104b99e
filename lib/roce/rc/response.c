/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/rc/response.h"
#include "roce/core/frame.h"
#include "roce/core/runqueue.h"

#define RESPONSE_KINDS (CRAG_IS_READ | CRAG_IS_ATOMIC | CRAG_IS_ATOMIC_WRITE)

static enum crag_refusal
check_read(const struct crag_qp *qp, const struct crag_response *response)
{
	struct crag_span span;

	if (response->length > 2u * CRAG_MAX_MESSAGE)
		return CRAG_REFUSE_LENGTH;
	if (response->length
		    ? crag_responder_resolve(qp, response->srqn, response->rkey, response->addr,
					     response->length, IBV_ACCESS_REMOTE_READ, &span)
		    : qp->attr.access & IBV_ACCESS_REMOTE_READ)
		return CRAG_REFUSE_NOTHING;
	return CRAG_REFUSE_ACCESS;
}

static struct crag_atomic
read_atomic(const struct crag_packet *packet)
{
	const uint8_t *header = crag_packet_extension(packet);
	bool adds = (packet->opcode & ~CRAG_TRANSPORT_MASK) == CRAG_FETCH_ADD;
	struct crag_atomic atomic = {
		.op = adds ? CRAG_ATOMIC_ADD : CRAG_ATOMIC_SWAP_IF,
		.operand = crag_get64(header + 12),
		.compare = crag_get64(header + 20),
	};

	if (packet->op.flags & CRAG_HAS_MASKS) {
		atomic.op = packet->opcode == CRAG_MASKED_FETCH_ADD ? CRAG_ATOMIC_MASKED_ADD
								    : CRAG_ATOMIC_MASKED_SWAP_IF;
		atomic.mask = crag_get64(header + CRAG_ATOMICETH_LEN);
		atomic.compare_mask = crag_get64(header + CRAG_ATOMICETH_LEN + 8);
	}
	return atomic;
}

static enum crag_refusal
run_atomic(struct crag_qp *qp, const struct crag_packet *packet, struct crag_response *response)
{
	const uint8_t *header = crag_packet_extension(packet);
	struct crag_fault_target on_fault = crag_responder_on_fault(qp, CRAG_REFUSE_UNMAPPED);
	struct crag_atomic atomic = {.op = CRAG_ATOMIC_SET};
	uint32_t access = IBV_ACCESS_REMOTE_WRITE;
	struct crag_span span;

	if ((packet->op.flags & CRAG_HAS_MASKS) &&
	    !(qp->extensions & CRAG_EXTENSION_MASKED_ATOMICS))
		return CRAG_REFUSE_EXTENSION;
	if (response->kind == CRAG_IS_ATOMIC) {
		atomic = read_atomic(packet);
		access = IBV_ACCESS_REMOTE_ATOMIC;
	} else if (packet->size == sizeof(uint64_t) &&
		   crag_get32(header + 12) == sizeof(uint64_t)) {
		memcpy(&atomic.operand, packet->payload, sizeof(uint64_t));
	} else {
		return CRAG_REFUSE_LENGTH;
	}
	if (response->addr % sizeof(uint64_t))
		return CRAG_REFUSE_MISALIGNED;
	if (!crag_responder_resolve(qp, response->srqn, response->rkey, response->addr,
				    sizeof(uint64_t), access, &span))
		return CRAG_REFUSE_ACCESS;
	/* A region's own address may be aligned otherwise than its iova, or than its file. */
	if (span.region->parts || crag_span_addr(span) % sizeof(uint64_t) ||
	    (span.region->direct &&
	     (uintptr_t)(span.region->direct + span.offset) % sizeof(uint64_t)))
		return CRAG_REFUSE_MISALIGNED;
	response->addr = crag_span_atomic(&qp->worker->copier, &qp->worker->shared->atomics, span,
					  &atomic, &on_fault);
	return CRAG_REFUSE_NOTHING;
}

/* Whether the request whose slot the next one takes has had its whole response. */
static bool
has_room(const struct crag_responder *resp)
{
	const struct crag_response *oldest = crag_response_at(resp, resp->response_count);

	return oldest->psn == oldest->end || oldest->replay;
}

void
crag_response_queue(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	const uint8_t *header = crag_packet_extension(packet);
	bool is_read = packet->op.flags & CRAG_IS_READ;
	struct crag_response response = {
		.addr = crag_get64(header),
		.rkey = crag_get32(header + 8),
		.length = is_read ? crag_get32(header + 12) : 0,
		.first = resp->psn,
		.psn = resp->psn,
		.origin = resp->psn,
		.msn = resp->msn + 1,
		.srqn = resp->srqn,
		.kind = packet->op.flags & RESPONSE_KINDS,
	};
	enum crag_refusal refusal = CRAG_REFUSE_TOO_MANY_READS;

	if (qp->attr.max_dest_rd_atomic && has_room(resp))
		refusal = is_read ? check_read(qp, &response) : run_atomic(qp, packet, &response);
	if (refusal) {
		crag_responder_refuse(qp, refusal);
		return;
	}
	if (is_read)
		CRAG_COUNT(qp->worker, rx_read_requests);
	else
		CRAG_COUNT(qp->worker, rx_atomic_requests);
	response.end = response.limit = resp->psn + crag_qp_packets(qp, response.length);
	*crag_response_at(resp, resp->response_count++) = response;
	if (resp->response_count - resp->response_next > resp->response_mask)
		resp->response_next = resp->response_count - resp->response_mask - 1;
	resp->psn = response.end;
	resp->msn++;
	resp->nak_sent = false;
	/* The response acknowledges all earlier requests. */
	resp->ack_due = 0;
	crag_qp_schedule(qp);
}

bool
crag_response_find(const struct crag_responder *resp, uint32_t psn, uint32_t *index)
{
	for (uint32_t back = 1; resp->responses && back <= resp->response_mask + 1; back++) {
		const struct crag_response *response =
			crag_response_at(resp, *index = resp->response_count - back);

		if (psn - response->origin < response->limit - response->origin)
			return true;
	}
	return false;
}

/*
 * A duplicate may be an old one, whose region is rightly gone by now. So one that does not fit what
 * is remembered, or whose key or memory fails, is ignored and ends no connection.
 */
void
crag_response_replay(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn)
{
	struct crag_responder *resp = &qp->resp;
	uint32_t index;

	if (!crag_response_find(resp, psn, &index))
		return;

	struct crag_response *response = crag_response_at(resp, index), again = *response;

	if (response->kind != (packet->op.flags & RESPONSE_KINDS) ||
	    (response->psn != response->end && !crag_before(psn, response->psn)))
		return;
	again.replay |= response->psn == response->end;
	again.replay_fault.cause = 0;
	again.first = again.psn = psn;
	if (packet->op.flags & CRAG_IS_READ) {
		const uint8_t *reth = crag_packet_extension(packet);

		again.addr = crag_get64(reth);
		again.rkey = crag_get32(reth + 8);
		again.length = crag_get32(reth + 12);
		again.end = psn + crag_qp_packets(qp, again.length);
		if (check_read(qp, &again) || again.end - psn > response->limit - psn)
			return;
	}
	*response = again;
	if (crag_before(index, resp->response_next))
		resp->response_next = index;
	crag_qp_schedule(qp);
}

static inline __attribute__((always_inline)) struct crag_draft
begin(struct crag_qp *qp, uint64_t hop, uint8_t operation, uint32_t psn, uint32_t size,
      uint32_t aeth, struct crag_fault *fault)
{
	struct crag_bth bth = {
		.qpn = qp->attr.dest_qpn, .psn = psn, .opcode = qp->transport | operation};
	struct crag_fault_target on_fault = {fault, psn, CRAG_REFUSE_UNMAPPED};
	struct crag_draft draft =
		crag_frame_begin(qp->worker, &qp->route, hop, bth, size, on_fault);

	if (operation != CRAG_ACK)
		draft.bth[8] |= qp->resp.generation;
	if (operation != CRAG_READ_MIDDLE)
		crag_put32(draft.extension, aeth);
	return draft;
}

static uint32_t
aeth_of(uint8_t syndrome, uint32_t msn)
{
	return (uint32_t)syndrome << 24 | (msn & CRAG_24_BITS);
}

/* Returns false if the key is no longer good. */
static inline __attribute__((always_inline)) bool
send_packet(struct crag_qp *qp, uint64_t hop, const struct crag_response *response, uint32_t psn,
	    struct crag_fault *fault)
{
	static const uint8_t operations[] = {CRAG_READ_MIDDLE, CRAG_READ_FIRST, CRAG_READ_LAST,
					     CRAG_READ_ONLY};
	uint32_t aeth = aeth_of(CRAG_ACK_NO_CREDITS, response->msn);

	if (response->kind == CRAG_IS_ATOMIC) {
		struct crag_draft draft = begin(qp, hop, CRAG_ATOMIC_ACK, psn, 0, aeth, fault);

		crag_put64(draft.extension + CRAG_AETH_LEN, response->addr);
		return true;
	}

	uint32_t offset = (psn - response->first) << qp->mtu_shift;
	uint32_t size = crag_min(response->length - offset, crag_qp_mtu(qp));
	struct crag_span span;

	if (size &&
	    !crag_responder_resolve(qp, response->srqn, response->rkey, response->addr + offset,
				    size, IBV_ACCESS_REMOTE_READ, &span)) {
		crag_fault_raise(fault, psn, CRAG_REFUSE_ACCESS);
		return false;
	}

	struct crag_draft draft =
		begin(qp, hop, operations[!offset + 2 * (psn + 1 == response->end)], psn, size,
		      aeth, fault);

	if (size)
		crag_frame_load(qp->worker, &draft, span);
	return true;
}

void
crag_response_resend(struct crag_qp *qp, uint64_t hop, struct crag_response *response, uint32_t psn)
{
	send_packet(qp, hop, response, psn, &response->replay_fault);
	CRAG_COUNT(qp->worker, replayed_responses);
	crag_add_alone(&qp->resent, 1);
}

void
crag_responses_rewind(struct crag_qp *qp, uint32_t index, uint32_t psn)
{
	struct crag_responder *resp = &qp->resp;

	for (uint32_t i = index; i != resp->response_count; i++) {
		struct crag_response *response = crag_response_at(resp, i);

		response->replay |= response->psn == response->end;
		response->psn = i == index ? psn : response->first;
	}
	if (crag_before(index, resp->response_next))
		resp->response_next = index;
	crag_qp_schedule(qp);
}

bool
crag_responses_run(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	struct crag_responder *resp = &qp->resp;
	const struct crag_burst *burst = &qp->worker->burst;

	for (; resp->response_next != resp->response_count; resp->response_next++) {
		struct crag_response *response = crag_response_at(resp, resp->response_next);

		while (response->psn != response->end) {
			if (burst->count >= limit)
				return true;
			CRAG_COUNT_N(qp->worker, replayed_responses, response->replay);
			if (!send_packet(qp, hop, response, response->psn++,
					 response->replay ? &response->replay_fault : &resp->fault))
				response->psn = response->end;
		}
	}
	if (!resp->ack_due)
		return false;
	if (burst->count >= limit)
		return true;
	/* A NAK names the PSN that was not taken. */
	begin(qp, hop, CRAG_ACK, resp->ack_due == CRAG_ACK_NO_CREDITS ? resp->ack_psn : resp->psn,
	      0, aeth_of(resp->ack_due, resp->msn), &resp->fault);
	resp->ack_due = 0;
	return false;
}

void
crag_response_complete(struct crag_qp *qp, uint64_t before)
{
	struct crag_response *response = crag_response_at(&qp->resp, qp->resp.response_count - 1);

	response->addr = before;
}

void
crag_response_send_rnr(struct crag_qp *qp, uint32_t psn, uint8_t timer)
{
	begin(qp, crag_hop_load(qp->route.hop), CRAG_ACK, psn, 0,
	      aeth_of(CRAG_AETH_RNR | timer, qp->resp.msn), NULL);
}

void
crag_responses_abort(struct crag_qp *qp, uint8_t syndrome)
{
	struct crag_responder *resp = &qp->resp;

	for (uint32_t i = resp->response_next; i != resp->response_count; i++) {
		struct crag_response *response = &resp->responses[i & resp->response_mask];

		if (crag_fault_covers(&resp->fault, response->psn))
			response->psn = response->end;
	}
	resp->psn = resp->fault.psn;
	resp->ack_due = syndrome;
	crag_qp_schedule(qp);
}
