/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/request.h"

void
crag_request_fail(struct crag_qp *qp, uint32_t position, enum ibv_wc_status status)
{
	struct crag_requester *req = &qp->req;

	if (!req->failure || crag_before(position, req->failed_at)) {
		req->failure = status;
		req->failed_at = position;
	}
}

static __attribute__((noinline)) enum ibv_wc_status
run_local(struct crag_qp *qp, const struct crag_request *request)
{
	struct crag_shared *shared = qp->worker->shared;
	const struct crag_send_wqe *head = &request->head;

	if (head->opcode == IBV_WR_LOCAL_INV) {
		if (!crag_window_invalidate(&shared->keys, &qp->accessor, head->imm, false))
			return IBV_WC_MW_BIND_ERR;
	} else {
		const struct crag_sge *slot =
			(const void *)(request->body + sizeof(struct crag_wqe_bind));
		unsigned int count = crag_request_list_fits(qp, head->num_sge) ? head->num_sge : 0;
		struct crag_sge list[CRAG_MAX_SGE];
		struct crag_wqe_bind body;

		CRAG_COPY_OUT(&body, request->body);
		for (unsigned int i = 0; i < count; i++)
			CRAG_COPY_OUT(&list[i], &slot[i]);

		struct crag_bind bind = {
			.key = head->imm,
			.new_key = head->remote.rkey,
			.region_key = body.lkey,
			.access = body.access,
			.type = body.type,
			.addr = head->remote.addr,
			.length = body.length,
			.list = list,
			.count = count,
		};

		if (!crag_window_bind(&shared->keys, &qp->accessor, &bind))
			return IBV_WC_MW_BIND_ERR;
	}
	/* Another engine, or a relayed access, may still be using the old key. */
	if (shared->worker_count > 1 || qp->space->relays)
		qp->req.epoch = ++shared->epoch;
	return IBV_WC_SUCCESS;
}

/* Checks every key now, so that no part of a message leaves if a later part cannot. */
static enum ibv_wc_status
measure(const struct crag_qp *qp, const struct crag_request *request, enum crag_request_kind kind,
	uint64_t *length)
{
	const struct crag_send_wqe *head = &request->head;

	if (head->flags & IBV_SEND_INLINE) {
		*length = head->inline_length;
		return kind != CRAG_REQUEST_READ && kind != CRAG_REQUEST_ATOMIC &&
				       crag_request_inline_fits(qp, head->inline_length)
			       ? IBV_WC_SUCCESS
			       : IBV_WC_LOC_QP_OP_ERR;
	}
	if (!crag_request_list_fits(qp, head->num_sge) || kind == CRAG_REQUEST_ATOMIC_WRITE)
		return IBV_WC_LOC_QP_OP_ERR;

	struct crag_sgl list = crag_request_sgl(qp, request, kind, 0);
	bool allowed = true;

	for (unsigned int i = 0; i < list.left; i++) {
		struct crag_span span;
		struct crag_sge sge;

		CRAG_COPY_OUT(&sge, &list.next[i]);
		*length += sge.length;
		allowed &= !sge.length || crag_key_resolve(list.keys, &list.who, sge.lkey, sge.addr,
							   sge.length, list.access, &span);
	}
	if (*length > CRAG_MAX_MESSAGE)
		return IBV_WC_LOC_LEN_ERR;
	return allowed ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR;
}

static enum ibv_wc_status
accept_request(struct crag_qp *qp, const struct crag_request *request, struct crag_sent *sent)
{
	uint8_t opcode = request->head.opcode;
	uint64_t length = 0;

	if (opcode >= CRAG_REQUEST_TYPES ||
	    !(crag_request_types[opcode].transports & CRAG_ON(qp->transport)))
		return IBV_WC_LOC_QP_OP_ERR;
	sent->opcode = opcode;

	enum crag_request_kind kind = crag_sent_kind(sent);

	if (kind == CRAG_REQUEST_LOCAL)
		return run_local(qp, request);

	enum ibv_wc_status status = measure(qp, request, kind, &length);

	if (status != IBV_WC_SUCCESS)
		return status;
	if (kind >= CRAG_REQUEST_ATOMIC) {
		if (length != sizeof(uint64_t))
			return IBV_WC_LOC_LEN_ERR;
		if (opcode >= CRAG_WR_MASKED_CMP_AND_SWP &&
		    !(qp->extensions & CRAG_EXTENSION_MASKED_ATOMICS))
			return IBV_WC_LOC_QP_OP_ERR;
	}
	if (qp->transport == CRAG_UD && length > qp->worker->shared->mtu)
		return IBV_WC_LOC_LEN_ERR;
	sent->length = length;
	return IBV_WC_SUCCESS;
}

void
crag_request_fetch(struct crag_qp *qp, const struct crag_request *request)
{
	struct crag_sq *sq = &qp->sq;
	struct crag_sent *sent = crag_sq_record(sq, sq->fetched);

	*sent = (struct crag_sent){
		.psn = sq->next,
		.opcode = IBV_WR_SEND,
		.flags = request->head.flags,
	};

	enum ibv_wc_status status = accept_request(qp, request, sent);
	bool has_packets = status == IBV_WC_SUCCESS && crag_sent_kind(sent) != CRAG_REQUEST_LOCAL;

	if (status != IBV_WC_SUCCESS)
		crag_request_fail(qp, sq->fetched, status);
	crag_sq_fetch(sq, has_packets ? crag_qp_packets(qp, sent->length) : 0);
	__builtin_prefetch(crag_ring_slot(&sq->ring, sq->fetched + 1));
}
