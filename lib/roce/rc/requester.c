/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester of the connected transports: turns send requests into packets, for the first time
 * or again.
 */
#include "roce/rc/express.h"
#include "roce/rc/rc.h"
#include "roce/rc/recovery.h"
#include "roce/rc/rules.h"

enum step {
	STEP_DONE,    /* with this request */
	STEP_BLOCKED, /* until a response, a timer or a new request schedules the QP */
	STEP_YIELD,   /* the turn is over */
};

/* The request at the cursor. The record is trusted; the copy was read again and is not. */
struct job {
	struct crag_qp *qp;
	const struct crag_sent *sent;
	struct crag_request request;
	uint32_t end;
};

static void
advance(struct crag_qp *qp, uint32_t packets)
{
	if (!crag_qp_reliable(qp)) {
		crag_sq_send_unreliably(&qp->sq, packets);
		return;
	}
	crag_recovery_sent(qp);
	crag_sq_send(&qp->sq, packets);
}

static inline __attribute__((always_inline)) struct crag_draft
begin(const struct job *job, uint64_t hop, struct crag_bth bth, uint32_t size)
{
	struct crag_qp *qp = job->qp;
	struct crag_fault_target on_fault = crag_requester_on_fault(qp, bth.psn);
	struct crag_draft draft =
		crag_frame_begin(qp->worker, &qp->route, hop, bth, size, on_fault);
	unsigned int flags = crag_opcodes[bth.opcode].flags;

	if (qp->transport == CRAG_XRC)
		crag_put32(draft.bth + CRAG_BTH_LEN, job->request.head.remote.srqn & CRAG_24_BITS);
	if (flags & CRAG_HAS_IMM)
		memcpy(draft.payload - CRAG_IMM_LEN, &job->request.head.imm, CRAG_IMM_LEN);
	if (flags & CRAG_HAS_IETH)
		crag_put32(draft.payload - CRAG_IMM_LEN, job->request.head.imm);
	return draft;
}

static void
put_reth(const struct job *job, const struct crag_draft *draft, uint32_t offset, uint32_t length)
{
	crag_put_reth(draft->extension, job->request.head.remote.addr + offset,
		      job->request.head.remote.rkey, length);
}

static inline __attribute__((always_inline)) void
put_message_packet(const struct job *job, uint64_t hop, uint32_t psn)
{
	struct crag_qp *qp = job->qp;
	const struct crag_sent *sent = job->sent;
	uint32_t offset = (psn - sent->psn) << qp->mtu_shift;
	bool last = psn + 1 == job->end;
	struct crag_draft draft = begin(job, hop, crag_message_bth(qp, sent, psn, last),
					last ? sent->length - offset : crag_qp_mtu(qp));

	if (!offset && crag_sent_kind(sent) == CRAG_REQUEST_WRITE)
		put_reth(job, &draft, 0, sent->length);
	crag_request_put_payload(qp, sent, &job->request, &draft, offset);
}

static enum step
send_message(const struct job *job, uint64_t hop, unsigned int limit)
{
	struct crag_qp *qp = job->qp;

	while (qp->sq.psn != job->end) {
		if (!crag_window_admits(qp, 1) || qp->req.fault.cause)
			return STEP_BLOCKED;
		if (qp->worker->burst.count >= limit)
			return STEP_YIELD;
		if (qp->transport == CRAG_RC && qp->sq.psn != job->sent->psn &&
		    qp->sq.psn + 1 != job->end &&
		    crag_express_middles(qp, &job->request, job->end, hop, limit))
			continue;
		put_message_packet(job, hop, qp->sq.psn);
		advance(qp, 1);
	}
	return STEP_DONE;
}

static void
put_atomic(const struct job *job, const struct crag_draft *draft)
{
	bool adds = crag_request_types[job->sent->opcode].completion == IBV_WC_FETCH_ADD;
	struct crag_wqe_atomic operands;

	CRAG_COPY_OUT(&operands, job->request.body);
	crag_put64(draft->extension, job->request.head.remote.addr);
	crag_put32(draft->extension + 8, job->request.head.remote.rkey);
	crag_put64(draft->extension + 12, adds ? operands.compare_add : operands.swap);
	crag_put64(draft->extension + 20, adds ? 0 : operands.compare_add);
	if (job->sent->opcode >= CRAG_WR_MASKED_CMP_AND_SWP) {
		struct crag_wqe_masked masked;

		CRAG_COPY_OUT(&masked, job->request.body);
		crag_put64(draft->extension + CRAG_ATOMICETH_LEN, masked.mask);
		crag_put64(draft->extension + CRAG_ATOMICETH_LEN + 8, masked.compare_mask);
	}
}

static void
put_rd_atomic(const struct job *job, uint64_t hop, uint32_t psn, uint32_t packets)
{
	struct crag_qp *qp = job->qp;
	const struct crag_sent *sent = job->sent;
	const struct crag_request_type *type = &crag_request_types[sent->opcode];
	struct crag_bth bth = {
		.qpn = qp->attr.dest_qpn,
		.psn = psn,
		.opcode = qp->transport | type->operation[0],
		.ack_request = true,
	};
	uint32_t size = type->kind == CRAG_REQUEST_ATOMIC_WRITE ? sent->length : 0;
	struct crag_draft draft = begin(job, hop, bth, size);
	uint32_t offset = (psn - sent->psn) << qp->mtu_shift;

	if (type->kind == CRAG_REQUEST_ATOMIC)
		put_atomic(job, &draft);
	else
		put_reth(job, &draft, offset,
			 crag_min(sent->length - offset, packets << qp->mtu_shift));
	if (size)
		crag_request_put_payload(qp, sent, &job->request, &draft, 0);
	qp->worker->rd_atomic_sent = true;
}

static enum step
send_rd_atomic(const struct job *job, uint64_t hop, unsigned int limit)
{
	struct crag_qp *qp = job->qp;
	const struct crag_sq *sq = &qp->sq;

	while (sq->psn != job->end) {
		uint32_t packets = crag_rd_atomic_packets(qp, job->sent, sq->psn, job->end);
		bool is_new = sq->psn == sq->high;

		if (!crag_window_admits(qp, packets) || (is_new && crag_rd_atomic_full(qp)))
			return STEP_BLOCKED;
		if (qp->worker->burst.count >= limit)
			return STEP_YIELD;
		put_rd_atomic(job, hop, sq->psn, packets);
		qp->req.reads += is_new;
		advance(qp, packets);
	}
	return STEP_DONE;
}

void
crag_requester_resend(struct crag_qp *qp, uint64_t hop, uint32_t position, uint32_t psn,
		      uint32_t packets)
{
	struct job job = {
		.qp = qp,
		.sent = crag_sq_record(&qp->sq, position),
		.end = crag_sq_end_psn(&qp->sq, position),
	};

	crag_request_read(qp, position, &job.request);
	if (crag_sent_kind(job.sent) >= CRAG_REQUEST_READ)
		put_rd_atomic(&job, hop, psn, packets);
	else
		put_message_packet(&job, hop, psn);
	crag_recovery_resent(qp);
}

static enum step
await_other_engines(struct crag_qp *qp)
{
	const struct crag_shared *shared = qp->worker->shared;
	const struct crag_relay *relays = qp->req.epoch ? qp->space->relays : NULL;
	bool waits = false;

	/* A relay learns of a deferred access at the end of the round. */
	for (unsigned int i = 0; qp->req.epoch && i < shared->worker_count; i++)
		waits |= (i != qp->worker->index || relays) &&
			 shared->workers[i]->epoch < qp->req.epoch;
	for (unsigned int i = 0; relays && i < qp->space->engines; i++)
		waits |= relays[i].epoch < qp->req.epoch;
	if (waits) {
		crag_qp_wake_at(qp, qp->worker->now);
		return STEP_BLOCKED;
	}
	qp->req.epoch = 0;
	return STEP_DONE;
}

static enum step
send_next(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	const struct crag_sq *sq = &qp->sq;
	struct job job;

	if (sq->cursor == sq->fetched && qp->transport == CRAG_RC &&
	    crag_express_run(qp, hop, limit))
		return STEP_YIELD;
	if (!crag_request_next(qp, &job.request))
		return STEP_BLOCKED;
	job.qp = qp;
	job.sent = crag_sq_record(sq, sq->cursor);
	job.end = crag_sq_end_psn(sq, sq->cursor);

	enum crag_request_kind kind = crag_sent_kind(job.sent);

	if (kind == CRAG_REQUEST_LOCAL)
		return sq->cursor + 1 == sq->fetched ? await_other_engines(qp) : STEP_DONE;
	if (kind >= CRAG_REQUEST_READ)
		return send_rd_atomic(&job, hop, limit);
	return send_message(&job, hop, limit);
}

bool
crag_requester_run(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	struct crag_requester *req = &qp->req;
	enum step step;

	if (req->rnr_until)
		return false;
	/* The ring of records bounds this, whatever the client posts meanwhile. */
	while ((step = send_next(qp, hop, limit)) == STEP_DONE)
		crag_sq_advance(&qp->sq);
	return step == STEP_YIELD;
}
