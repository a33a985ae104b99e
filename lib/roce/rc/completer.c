/* SPDX-License-Identifier: BSD-3-Clause */
/* The completer: matches ACKs, NAKs, READ responses and atomic results with the requests. */
#include "roce/core/request.h"
#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"

/* Moves `acked` over the requests that are wholly acknowledged, local ones among them. */
static void
pass_finished(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	/* A bind that is waiting for other engines is the last that was fetched. */
	uint32_t last = req->fetched - (req->epoch != 0);

	while (req->acked != last && !crag_before(req->unacked, crag_sent_end(qp, req->acked)))
		req->acked++;
}

/* The bulk of an ACK's work: passes the SENDs and WRITEs whose successors begin by `psn`. */
static void
pass_messages(struct crag_qp *qp, uint32_t psn)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sent *sent = req->sent;
	uint32_t mask = req->sent_mask, acked = req->acked;

	while (req->fetched - acked > 1 && !crag_before(psn, sent[(acked + 1) & mask].psn) &&
	       crag_sent_kind(&sent[acked & mask]) < CRAG_REQUEST_READ)
		acked++;
	if (acked != req->acked && crag_before(req->unacked, sent[acked & mask].psn))
		req->unacked = sent[acked & mask].psn;
	req->acked = acked;
}

/* Takes all before `psn` as acknowledged. Returns false if it meets an unanswered READ or atomic.
 */
static bool
acknowledge(struct crag_qp *qp, uint32_t psn)
{
	struct crag_requester *req = &qp->req;

	pass_messages(qp, psn);
	pass_finished(qp);
	while (req->unacked != psn) {
		if (crag_sent_kind(crag_sent_at(qp, req->acked)) >= CRAG_REQUEST_READ)
			return false;

		uint32_t end = crag_sent_end(qp, req->acked);

		req->unacked = crag_before(psn, end) ? psn : end;
		pass_finished(qp);
	}
	return true;
}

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
	crag_request_fail(qp, qp->req.acked, status);
}

/* The part of the request at `acked` that the response at `unacked` answers. */
struct expectation {
	enum crag_request_kind kind;
	uint32_t size;
	bool ends_question;
	struct crag_pieces pieces;
	struct crag_blame blame;
};

static struct expectation
expect(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sent *sent = crag_sent_at(qp, req->acked);
	enum crag_request_kind kind = crag_sent_kind(sent);
	uint32_t index = req->unacked - sent->psn;
	uint32_t offset = index << qp->mtu_shift;
	struct crag_request request;

	crag_request_read(qp, req->acked, &request);
	return (struct expectation){
		.kind = kind,
		.size = kind == CRAG_REQUEST_READ ? crag_min(sent->length - offset, crag_qp_mtu(qp))
						  : 0,
		.ends_question = !((index + 1) & (req->read_chunk - 1)) ||
				 req->unacked + 1 == crag_sent_end(qp, req->acked),
		.pieces = crag_request_pieces(qp, &request, kind, offset),
		.blame = crag_requester_blame(qp, req->unacked),
	};
}

static void
accept_answer(struct crag_qp *qp, const struct expectation *expected)
{
	qp->req.reads -= expected->ends_question;
	qp->req.unacked++;
	pass_finished(qp);
}

static void
take_answer(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_worker *worker = qp->worker;
	struct expectation expected = expect(qp);
	bool is_atomic = packet->op.flags & CRAG_IS_ATOMIC;

	if (expected.kind < CRAG_REQUEST_READ ||
	    is_atomic != (expected.kind == CRAG_REQUEST_ATOMIC) || packet->size != expected.size) {
		crag_request_fail(qp, qp->req.acked, IBV_WC_BAD_RESP_ERR);
		return;
	}
	if (is_atomic) {
		uint64_t before = crag_get64(crag_packet_extension(packet) + CRAG_AETH_LEN);

		crag_pieces_store(worker, expected.pieces, (const uint8_t *)&before, sizeof(before),
				  &expected.blame);
	} else {
		crag_pieces_store(worker, expected.pieces, packet->payload, packet->size,
				  &expected.blame);
	}
	accept_answer(qp, &expected);
}

static enum crag_drain
drain_middle(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct expectation expected = expect(qp);

	if (expected.kind != CRAG_REQUEST_READ || expected.ends_question ||
	    packet->size != expected.size)
		return CRAG_DRAIN_NOT_TRIED;

	enum crag_drain result =
		crag_pieces_drain(qp->worker, packet, expected.pieces, true, &expected.blame);

	if (result == CRAG_DRAIN_STORED) {
		accept_answer(qp, &expected);
		crag_recovery_progress(qp, 1);
	}
	return result;
}

void
crag_completer_receive(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_requester *req = &qp->req;
	uint32_t psn = crag_psn_widen(packet->psn, req->unacked);
	uint32_t start = req->unacked;
	bool in_flight = psn - start < req->high - start;

	if (in_flight && psn == start && !req->failure &&
	    (packet->opcode & ~CRAG_TRANSPORT_MASK) == CRAG_READ_MIDDLE &&
	    drain_middle(qp, packet) != CRAG_DRAIN_NOT_TRIED)
		return;
	if (!crag_worker_verify(qp->worker, packet))
		return;
	if (!in_flight || (req->failure && !crag_before(req->acked, req->failed_at))) {
		CRAG_COUNT(qp->worker, drop_stale_response);
		return;
	}

	uint8_t syndrome = packet->op.flags & CRAG_HAS_AETH ? *crag_packet_extension(packet) : 0;
	bool is_nak = (syndrome & CRAG_AETH_KIND_MASK) != CRAG_AETH_ACK;
	bool is_answer = !is_nak && (packet->op.flags & (CRAG_IS_READ | CRAG_IS_ATOMIC));
	bool in_order = acknowledge(qp, is_nak || is_answer ? psn : psn + 1);

	if (in_order && is_answer)
		take_answer(qp, packet);
	if (req->unacked != start)
		crag_recovery_progress(qp, req->unacked - start);
	if (in_order && is_nak) {
		take_nak(qp, syndrome);
	} else if (!in_order && !req->rewound) {
		CRAG_COUNT(qp->worker, implied_nak_seq_err);
		crag_recovery_loss(qp);
	} else if (!in_order) {
		CRAG_COUNT(qp->worker, drop_stale_response);
	}
}
