/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Send requests: reading one out of its ring, checking it, and finding its bytes. Only the QP's
 * engine may call these.
 */
#pragma once

#include "roce/core/frame.h"
#include "roce/core/watch.h"

/*
 * The most PSNs of one READ request. Longer READs are split at multiples of this, or of a smaller
 * number if the window is smaller.
 */
#define CRAG_READ_CHUNK 64

/* A copy of a request's head, and where the rest of it lies in the ring. */
struct crag_request {
	struct crag_send_wqe head;
	const uint8_t *body;
};

static inline void
crag_request_read(const struct crag_qp *qp, uint32_t position, struct crag_request *request)
{
	const struct crag_send_wqe *slot = crag_ring_slot(&qp->sq.ring, position);

	CRAG_COPY_OUT(&request->head, slot);
	request->body = (const uint8_t *)(slot + 1);
}

/* Whether the QP's slots hold a list of that many entries, or that many bytes of inline data. */
static inline bool
crag_request_list_fits(const struct crag_qp *qp, uint32_t entries)
{
	return entries <= qp->sq.max_sge;
}

static inline bool
crag_request_inline_fits(const struct crag_qp *qp, uint32_t length)
{
	return length <= qp->sq.ring.stride - sizeof(struct crag_send_wqe);
}

/* The request's list from `offset` on. It is empty if the client has overstated its size. */
static inline struct crag_sgl
crag_request_sgl(const struct crag_qp *qp, const struct crag_request *request,
		 enum crag_request_kind kind, uint32_t offset)
{
	size_t lead = kind == CRAG_REQUEST_ATOMIC ? sizeof(struct crag_wqe_atomic) : 0;

	return (struct crag_sgl){
		.keys = &qp->worker->shared->keys,
		.who = qp->accessor,
		.next = (const struct crag_sge *)(request->body + lead),
		.left = crag_request_list_fits(qp, request->head.num_sge) ? request->head.num_sge
									  : 0,
		.skip = offset,
		.access = kind >= CRAG_REQUEST_READ ? IBV_ACCESS_LOCAL_WRITE : 0,
	};
}

/*
 * Checks the request at `fetched` and gives it its record and its PSNs; a local one is carried out.
 * A bad one is fetched too, with no PSNs, and fails when its turn to complete comes.
 */
void crag_request_fetch(struct crag_qp *qp, const struct crag_request *request);

/* Has the request at `position` complete with an error, unless an earlier one does. */
void crag_request_fail(struct crag_qp *qp, uint32_t position, enum ibv_wc_status status);

/* Whether the last fetched request is a bind or an invalidation that waits for other engines. */
static inline bool
crag_qp_awaits_epoch(const struct crag_qp *qp)
{
	return qp->req.epoch != 0;
}

/* Whether the state of the QP allows it to fetch more requests. */
static inline bool
crag_qp_may_fetch(const struct crag_qp *qp)
{
	return qp->state == IBV_QPS_RTS && !qp->req.failure && !qp->req.fault.cause;
}

static inline bool
crag_request_is_fenced(const struct crag_qp *qp, const struct crag_request *request)
{
	return (request->head.flags & IBV_SEND_FENCE) && qp->req.reads;
}

static inline __attribute__((always_inline)) bool
crag_request_try_fetch(struct crag_qp *qp, struct crag_request *request)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;

	if (!crag_qp_may_fetch(qp))
		return false;
	if (!crag_ring_has(&sq->ring, sq->fetched)) {
		crag_qp_await_request(qp);
		return false;
	}
	/* Retiring a request schedules the QP. */
	if (!crag_sq_free_records(sq))
		return false;
	crag_request_read(qp, sq->fetched, request);
	if (crag_request_is_fenced(qp, request))
		return false;
	/* Fetching carries a local request out, so the copies before it must have succeeded. */
	if (crag_unlikely(request->head.opcode == IBV_WR_LOCAL_INV ||
			  request->head.opcode == IBV_WR_BIND_MW)) {
		if (qp->worker->copier.deferring)
			return false;
		crag_copier_finish(&qp->worker->copier);
		if (req->fault.cause)
			return false;
	}
	crag_request_fetch(qp, request);
	return true;
}

/*
 * Reads the request at the cursor, and fetches it if it is new. Returns false if there is none that
 * may be sent now. Whatever changes that will schedule the QP.
 */
static inline __attribute__((always_inline)) bool
crag_request_next(struct crag_qp *qp, struct crag_request *request)
{
	const struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;

	if (sq->cursor != sq->fetched)
		crag_request_read(qp, sq->cursor, request);
	else if (!crag_request_try_fetch(qp, request))
		return false;
	return !req->failure || crag_before(sq->cursor, req->failed_at);
}

/* A failed access for the packet at `psn` completes its request with a protection error. */
static inline struct crag_fault_target
crag_requester_on_fault(struct crag_qp *qp, uint32_t psn)
{
	return (struct crag_fault_target){&qp->req.fault, psn, IBV_WC_LOC_PROT_ERR};
}

/* Fills in a frame's payload, from `offset` in the message on. */
static inline __attribute__((always_inline)) void
crag_request_put_payload(const struct crag_qp *qp, const struct crag_sent *sent,
			 const struct crag_request *request, const struct crag_draft *draft,
			 uint32_t offset)
{
	if (sent->flags & IBV_SEND_INLINE)
		memcpy(draft->payload, request->body + offset, draft->size);
	else
		crag_frame_gather(qp->worker, draft,
				  crag_request_sgl(qp, request, CRAG_REQUEST_SEND, offset));
}
