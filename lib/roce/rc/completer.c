/* SPDX-License-Identifier: BSD-3-Clause */
/* The completer: matches ACKs, NAKs, READ responses and atomic results with the requests. */
#include "roce/core/request.h"
#include "roce/rc/middles.h"
#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"
#include "roce/rc/rules.h"

static void
take_nak(struct crag_qp *qp, uint8_t syndrome)
{
	struct crag_worker *worker = qp->worker;
	enum ibv_wc_status status = IBV_WC_BAD_RESP_ERR;

	if ((syndrome & CRAG_AETH_KIND_MASK) == CRAG_AETH_RNR) {
		crag_recovery_rnr(qp, syndrome & CRAG_AETH_CODE_MASK);
		return;
	}
	if (syndrome == CRAG_NAK_SEQUENCE) {
		CRAG_COUNT(worker, packet_seq_err);
		crag_recovery_loss(qp);
		return;
	}
	if (syndrome == CRAG_NAK_INVALID) {
		CRAG_COUNT(worker, req_remote_invalid_request);
		status = IBV_WC_REM_INV_REQ_ERR;
	} else if (syndrome == CRAG_NAK_ACCESS) {
		CRAG_COUNT(worker, req_remote_access_errors);
		status = IBV_WC_REM_ACCESS_ERR;
	} else if (syndrome == CRAG_NAK_OPERATION) {
		CRAG_COUNT(worker, req_remote_operation_errors);
		status = IBV_WC_REM_OP_ERR;
	}
	crag_request_fail(qp, qp->sq.acked, status);
}

/* The part of the request at `acked` that belongs to the response at `unacked`. */
struct expectation {
	enum crag_request_kind kind;
	uint32_t size;
	bool ends_request;
	struct crag_sgl sgl;
	struct crag_fault_target on_fault;
};

static struct expectation
expect(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;
	const struct crag_sent *sent = crag_sq_record(sq, sq->acked);
	enum crag_request_kind kind = crag_sent_kind(sent);
	uint32_t index = sq->unacked - sent->psn;
	uint32_t offset = index << qp->mtu_shift;
	struct crag_request request;

	crag_request_read(qp, sq->acked, &request);
	return (struct expectation){
		.kind = kind,
		.size = kind == CRAG_REQUEST_READ ? crag_min(sent->length - offset, crag_qp_mtu(qp))
						  : 0,
		.ends_request = !((index + 1) & (req->read_chunk - 1)) ||
				sq->unacked + 1 == crag_sq_end_psn(sq, sq->acked),
		.sgl = crag_request_sgl(qp, &request, kind, offset),
		.on_fault = crag_requester_on_fault(qp, sq->unacked),
	};
}

static void
accept_response(struct crag_qp *qp, const struct expectation *expected)
{
	qp->req.reads -= expected->ends_request;
	crag_sq_accept_response(&qp->sq, crag_qp_awaits_epoch(qp));
}

static void
take_response(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_worker *worker = qp->worker;
	struct expectation expected = expect(qp);
	bool is_atomic = packet->op.flags & CRAG_IS_ATOMIC;

	if (expected.kind < CRAG_REQUEST_READ ||
	    is_atomic != (expected.kind == CRAG_REQUEST_ATOMIC) || packet->size != expected.size) {
		crag_request_fail(qp, qp->sq.acked, IBV_WC_BAD_RESP_ERR);
		return;
	}
	if (is_atomic) {
		uint64_t before = crag_get64(crag_packet_extension(packet) + CRAG_AETH_LEN);

		crag_sgl_store(worker, expected.sgl, (const uint8_t *)&before, sizeof(before),
			       &expected.on_fault);
	} else {
		crag_sgl_store(worker, expected.sgl, packet->payload, packet->size,
			       &expected.on_fault);
	}
	accept_response(qp, &expected);
}

static enum crag_drain
drain_middle(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct expectation expected = expect(qp);

	if (expected.kind != CRAG_REQUEST_READ || expected.ends_request ||
	    packet->size != expected.size)
		return CRAG_DRAIN_NOT_TRIED;

	enum crag_drain result =
		crag_sgl_drain(qp->worker, packet, expected.sgl, true, &expected.on_fault);

	if (result == CRAG_DRAIN_STORED) {
		accept_response(qp, &expected);
		crag_recovery_progress(qp, 1);
	}
	return result;
}

void
crag_completer_receive_middles(struct crag_qp *qp, struct crag_train *train)
{
	const struct crag_requester *req = &qp->req;
	struct crag_sq *sq = &qp->sq;
	struct crag_span span;

	if (train->packet.psn != (sq->unacked & CRAG_24_BITS) || sq->unacked == sq->high ||
	    train->packet.size != crag_qp_mtu(qp) || req->failure || req->probing || req->rnr_until)
		return;

	struct expectation expected = expect(qp);

	if (expected.kind != CRAG_REQUEST_READ || expected.ends_request)
		return;

	uint32_t in_request = crag_rd_atomic_packets(qp, crag_sq_record(sq, sq->acked), sq->unacked,
						     crag_sq_end_psn(sq, sq->acked));
	uint32_t count =
		crag_min(crag_min(in_request - 1, sq->high - sq->unacked), crag_train_left(train));
	uint32_t room = crag_sgl_next(&expected.sgl, count << qp->mtu_shift, &span);

	if (!room)
		return;

	struct crag_middles middles = crag_middles_store(qp->worker, train, room >> qp->mtu_shift,
							 span, true, expected.on_fault);

	if (!middles.stored)
		return;
	crag_sq_accept_middles(sq, middles.stored);
	crag_recovery_progress(qp, middles.stored);
}

void
crag_completer_acknowledge(struct crag_qp *qp, uint32_t psn)
{
	struct crag_sq *sq = &qp->sq;
	uint32_t start = sq->unacked;

	if (psn - start > sq->high - start ||
	    (qp->req.failure && !crag_before(sq->acked, qp->req.failed_at)))
		return;
	crag_sq_acknowledge(sq, psn, crag_qp_awaits_epoch(qp));
	if (sq->unacked != start)
		crag_recovery_progress(qp, sq->unacked - start);
}

void
crag_completer_receive(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_requester *req = &qp->req;
	struct crag_sq *sq = &qp->sq;
	uint32_t psn = crag_psn_widen(packet->psn, sq->unacked);
	uint32_t start = sq->unacked;
	bool in_flight = psn - start < sq->high - start;

	if (in_flight && psn == start && !req->failure &&
	    (packet->opcode & ~CRAG_TRANSPORT_MASK) == CRAG_READ_MIDDLE &&
	    drain_middle(qp, packet) != CRAG_DRAIN_NOT_TRIED)
		return;
	if (!crag_worker_verify(qp->worker, packet))
		return;
	if (!in_flight || (req->failure && !crag_before(sq->acked, req->failed_at))) {
		CRAG_COUNT(qp->worker, drop_stale_response);
		return;
	}

	uint8_t syndrome = packet->op.flags & CRAG_HAS_AETH
				   ? *crag_packet_extension(packet) & CRAG_AETH_SYNDROME_MASK
				   : 0;
	bool is_nak = (syndrome & CRAG_AETH_KIND_MASK) != CRAG_AETH_ACK;
	bool has_result = !is_nak && (packet->op.flags & (CRAG_IS_READ | CRAG_IS_ATOMIC));
	bool in_order = crag_sq_acknowledge(sq, is_nak || has_result ? psn : psn + 1,
					    crag_qp_awaits_epoch(qp));

	if (in_order && has_result)
		take_response(qp, packet);
	if (sq->unacked != start)
		crag_recovery_progress(qp, sq->unacked - start);
	if (in_order && is_nak) {
		take_nak(qp, syndrome);
	} else if (!in_order && req->scheme) {
		req->scheme->take_early(qp, packet, psn, is_nak ? syndrome : 0);
	} else if (!in_order && !req->rewound) {
		CRAG_COUNT(qp->worker, implied_nak_seq_err);
		crag_recovery_loss(qp);
	} else if (!in_order) {
		CRAG_COUNT(qp->worker, drop_stale_response);
	}
}
