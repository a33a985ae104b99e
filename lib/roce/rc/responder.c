/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The responder of the connected transports: a row of checks, in the specification's order, and
 * then the SEND or the WRITE. Nothing changes state before the ICRC has passed.
 */
#include "roce/core/runqueue.h"
#include "roce/rc/middles.h"
#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"
#include "roce/rc/response.h"

#define MESSAGE_KINDS (CRAG_IS_SEND | CRAG_IS_WRITE)

static void
queue_ack(struct crag_qp *qp, uint8_t syndrome)
{
	qp->resp.ack_due = syndrome;
	crag_qp_schedule(qp);
}

/* UC cannot send a NAK. It drops the message, and keeps its receive for the next. */
static void
reject(struct crag_qp *qp, enum crag_refusal cause)
{
	if (crag_qp_reliable(qp)) {
		crag_responder_refuse(qp, cause);
		return;
	}
	if (cause == CRAG_REFUSE_ACCESS)
		CRAG_COUNT(qp->worker, resp_remote_access_errors);
	else if (cause == CRAG_REFUSE_TOO_LONG)
		CRAG_COUNT(qp->worker, resp_local_length_error);
	else
		CRAG_COUNT(qp->worker, resp_invalid_request);
	qp->resp.message = 0;
}

static void
accept_packet(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;

	resp->ack_psn = resp->psn++;
	resp->offset += packet->size;
	resp->nak_sent = false;
	resp->message = packet->op.flags & MESSAGE_KINDS;
	if (packet->op.flags & CRAG_IS_LAST) {
		resp->message = 0;
		resp->msn++;
	}
	/* An unsent NAK is now out of date. It also acknowledged packets, so an ACK replaces it. */
	if ((packet->ack_request || resp->ack_due) && crag_qp_reliable(qp))
		queue_ack(qp, CRAG_ACK_NO_CREDITS);
}

static bool
hold_receive(struct crag_qp *qp, struct crag_rq *rq)
{
	if (crag_receive_hold(qp, rq))
		return true;
	CRAG_COUNT(qp->worker, out_of_buffer);
	if (crag_qp_reliable(qp)) {
		qp->resp.nak_sent = true;
		qp->resp.naks_left = 0;
		queue_ack(qp, CRAG_AETH_RNR | qp->attr.min_rnr_timer);
	} else {
		qp->resp.message = 0;
	}
	return false;
}

/* Like a store, this waits for the copies before it, since one of them may fail. */
static bool
invalidate(struct crag_qp *qp, const struct crag_rq *rq, const struct crag_packet *packet)
{
	struct crag_fault_target on_fault = crag_responder_on_fault(qp, CRAG_REFUSE_INVALIDATE);

	if (crag_store_may_follow(&qp->worker->copier, &on_fault) &&
	    crag_window_invalidate(&qp->worker->shared->keys,
				   &(struct crag_accessor){rq->pd, qp->accessor.qpn},
				   crag_packet_imm(packet), true))
		return true;
	crag_responder_refuse(qp, CRAG_REFUSE_INVALIDATE);
	return false;
}

static void
take_send(struct crag_qp *qp, struct crag_rq *rq, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	struct crag_fault_target on_fault = crag_responder_on_fault(qp, CRAG_REFUSE_RECEIVE_KEY);
	uint32_t total = resp->offset + packet->size;

	if (!hold_receive(qp, rq))
		return;
	if (total > resp->receive.room || total > CRAG_MAX_MESSAGE) {
		reject(qp, CRAG_REFUSE_TOO_LONG);
		return;
	}
	if ((packet->op.flags & CRAG_HAS_IETH) && !invalidate(qp, rq, packet))
		return;
	crag_sgl_store(qp->worker, crag_receive_sgl(qp, rq, resp->offset), packet->payload,
		       packet->size, &on_fault);
	if (packet->op.flags & CRAG_IS_LAST) {
		crag_recv_cqe_prepare(qp, rq, packet, total);
		CRAG_COUNT(qp->worker, rx_send_requests);
		crag_recv_cqe_commit(qp);
	}
	accept_packet(qp, packet);
}

/* Checks all that is left of the WRITE, so the first packet checks the whole range. */
static inline __attribute__((always_inline)) bool
resolve_write(const struct crag_qp *qp, struct crag_span *span)
{
	const struct crag_responder *resp = &qp->resp;

	return crag_responder_resolve(qp, resp->srqn, resp->rkey, resp->addr + resp->offset,
				      resp->length - resp->offset, IBV_ACCESS_REMOTE_WRITE, span);
}

static void
take_write(struct crag_qp *qp, struct crag_rq *rq, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	bool last = packet->op.flags & CRAG_IS_LAST, has_imm = packet->op.flags & CRAG_HAS_IMM;
	struct crag_fault_target on_fault = crag_responder_on_fault(
		qp, has_imm ? CRAG_REFUSE_UNMAPPED_WITH_IMM : CRAG_REFUSE_UNMAPPED);
	struct crag_span span;

	if (packet->op.flags & CRAG_IS_FIRST) {
		const uint8_t *reth = crag_packet_extension(packet);

		resp->addr = crag_get64(reth);
		resp->rkey = crag_get32(reth + 8);
		resp->length = crag_get32(reth + 12);
	}

	uint32_t left = resp->length - resp->offset;

	if (last ? packet->size != left : packet->size >= left) {
		reject(qp, CRAG_REFUSE_LENGTH);
		return;
	}
	if (left ? !resolve_write(qp, &span) : !(qp->attr.access & IBV_ACCESS_REMOTE_WRITE)) {
		bool has_receive = has_imm && crag_qp_reliable(qp) && crag_receive_hold(qp, rq);

		reject(qp, has_receive ? CRAG_REFUSE_ACCESS_WITH_IMM : CRAG_REFUSE_ACCESS);
		return;
	}
	if (has_imm && !hold_receive(qp, rq))
		return;
	if (left)
		crag_span_store(&qp->worker->copier, span, packet->payload, packet->size, last,
				&on_fault);
	if (has_imm) {
		crag_recv_cqe_prepare(qp, rq, packet, resp->length);
		crag_recv_cqe_commit(qp);
	}
	CRAG_COUNT_N(qp->worker, rx_write_requests, last);
	accept_packet(qp, packet);
}

static bool
is_expected_middle(const struct crag_qp *qp, const struct crag_packet *packet)
{
	return packet->op.flags == (qp->resp.message | CRAG_HAS_PAYLOAD) &&
	       packet->psn == (qp->resp.psn & CRAG_24_BITS) && packet->size == crag_qp_mtu(qp) &&
	       qp->transport == CRAG_RC;
}

/* The fast path for the expected middle packet of an RC message. */
static enum crag_drain
drain_middle(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	enum crag_drain result = CRAG_DRAIN_NOT_TRIED;
	struct crag_span span;

	if (resp->message == CRAG_IS_WRITE) {
		struct crag_fault_target on_fault =
			crag_responder_on_fault(qp, CRAG_REFUSE_UNMAPPED);

		if (packet->size < resp->length - resp->offset && resolve_write(qp, &span))
			result = crag_drain(qp->worker, packet, span, true, &on_fault);
	} else if (resp->offset < CRAG_MAX_MESSAGE) {
		struct crag_fault_target on_fault =
			crag_responder_on_fault(qp, CRAG_REFUSE_RECEIVE_KEY);

		result = crag_sgl_drain(qp->worker, packet,
					crag_receive_sgl(qp, qp->rq, resp->offset), false,
					&on_fault);
	}
	if (result == CRAG_DRAIN_STORED)
		accept_packet(qp, packet);
	return result;
}

/* Returns whether the packet is to be executed all the same. */
static bool
take_unexpected(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn)
{
	struct crag_responder *resp = &qp->resp;

	if (!crag_qp_reliable(qp)) {
		CRAG_COUNT(qp->worker, out_of_sequence);
		resp->message = 0;
		/* Only ever forwards, so that faults keep their order. */
		resp->psn += (psn - resp->psn) & CRAG_24_BITS;
		return packet->op.flags & CRAG_IS_FIRST;
	}
	if (!crag_before(psn, resp->psn)) {
		CRAG_COUNT(qp->worker, out_of_sequence);
		if (crag_recovery_gap(resp, psn))
			queue_ack(qp, CRAG_NAK_SEQUENCE);
		return false;
	}
	CRAG_COUNT(qp->worker, duplicate_request);
	if (!(packet->op.flags & MESSAGE_KINDS))
		crag_response_replay(qp, packet, psn);
	else if (!resp->ack_due)
		queue_ack(qp, CRAG_ACK_NO_CREDITS);
	return false;
}

static enum crag_refusal
check_form(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	unsigned int flags = packet->op.flags;
	uint32_t srqn = 0;

	if (qp->transport == CRAG_XRC)
		srqn = crag_get32(packet->bth + CRAG_BTH_LEN) & CRAG_24_BITS;
	if (flags & CRAG_IS_FIRST) {
		if (resp->message && crag_qp_reliable(qp))
			return CRAG_REFUSE_SEQUENCE;
		resp->offset = 0;
		resp->srqn = srqn;
	} else if (resp->message != (flags & MESSAGE_KINDS) || resp->srqn != srqn) {
		return CRAG_REFUSE_SEQUENCE;
	}
	if (flags & CRAG_IS_LAST ? packet->size > crag_qp_mtu(qp) : packet->size != crag_qp_mtu(qp))
		return CRAG_REFUSE_LENGTH;
	return CRAG_REFUSE_NOTHING;
}

void
crag_responder_receive(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	uint32_t psn = crag_psn_widen(packet->psn, resp->psn);
	unsigned int flags = packet->op.flags;

	if (is_expected_middle(qp, packet) && drain_middle(qp, packet) != CRAG_DRAIN_NOT_TRIED)
		return;
	if (!crag_worker_verify(qp->worker, packet))
		return;
	if (crag_unlikely(!resp->established)) {
		resp->established = true;
		if (qp->state == IBV_QPS_RTR)
			crag_qp_raise(qp, IBV_EVENT_COMM_EST);
		if (atomic_exchange(&qp->awaited, false))
			crag_qp_raise(qp, CRAG_EVENT_QP_HEARD);
	}
	if (crag_unlikely(psn != resp->psn) && !take_unexpected(qp, packet, psn))
		return;

	enum crag_refusal refusal = check_form(qp, packet);
	struct crag_rq *rq = crag_responder_queue(qp, resp->srqn);

	if (refusal || !rq)
		reject(qp, refusal ? refusal : CRAG_REFUSE_SRQ);
	else if (flags & CRAG_IS_WRITE)
		take_write(qp, rq, packet);
	else if (flags & CRAG_IS_SEND)
		take_send(qp, rq, packet);
	else
		crag_response_queue(qp, packet);
}

/* Returns how many of the message's next `bytes` may be middle packets' and lie in `span`. */
static uint32_t
find_room(const struct crag_qp *qp, uint32_t bytes, struct crag_span *span)
{
	const struct crag_responder *resp = &qp->resp;

	if (resp->message == CRAG_IS_WRITE)
		return resolve_write(qp, span) ? crag_min(bytes, resp->length - resp->offset - 1)
					       : 0;

	struct crag_sgl sgl = crag_receive_sgl(qp, qp->rq, resp->offset);

	return resp->offset <= CRAG_MAX_MESSAGE - bytes ? crag_sgl_next(&sgl, bytes, span) : 0;
}

void
crag_responder_receive_middles(struct crag_qp *qp, struct crag_train *train)
{
	struct crag_responder *resp = &qp->resp;
	bool writes = resp->message == CRAG_IS_WRITE;
	struct crag_span span;

	if (!is_expected_middle(qp, &train->packet))
		return;

	uint32_t room = find_room(qp, crag_train_left(train) << qp->mtu_shift, &span);

	if (!room)
		return;

	struct crag_middles middles =
		crag_middles_store(qp->worker, train, room >> qp->mtu_shift, span, writes,
				   crag_responder_on_fault(qp, writes ? CRAG_REFUSE_UNMAPPED
								      : CRAG_REFUSE_RECEIVE_KEY));

	if (!middles.stored)
		return;
	resp->psn += middles.stored;
	resp->ack_psn = resp->psn - 1;
	resp->offset += middles.stored << qp->mtu_shift;
	resp->nak_sent = false;
	if (middles.ack_request || resp->ack_due)
		queue_ack(qp, CRAG_ACK_NO_CREDITS);
}
