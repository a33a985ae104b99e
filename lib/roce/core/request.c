/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/request.h"

#define ON(transport) (1 << ((transport) >> 5))
#define RELIABLE (ON(CRAG_RC) | ON(CRAG_XRC))
#define CONNECTED (RELIABLE | ON(CRAG_UC))
#define ANY (CONNECTED | ON(CRAG_UD))

#define SEND(suffix)                                                                               \
	{                                                                                          \
		CRAG_SEND_MIDDLE, CRAG_SEND_FIRST, CRAG_SEND_LAST##suffix, CRAG_SEND_ONLY##suffix  \
	}
#define WRITE(suffix)                                                                              \
	{                                                                                          \
		CRAG_WRITE_MIDDLE, CRAG_WRITE_FIRST, CRAG_WRITE_LAST##suffix,                      \
			CRAG_WRITE_ONLY##suffix                                                    \
	}
#define SINGLE(operation)                                                                          \
	{                                                                                          \
		operation, operation, operation, operation                                         \
	}

const struct crag_request_type crag_request_types[CRAG_REQUEST_TYPES] = {
	[IBV_WR_SEND] = {CRAG_REQUEST_SEND, IBV_WC_SEND, ANY | ON(CRAG_RAW), SEND()},
	[IBV_WR_TSO] = {CRAG_REQUEST_SEND, IBV_WC_TSO, ON(CRAG_RAW), {0}},
	[IBV_WR_SEND_WITH_IMM] = {CRAG_REQUEST_SEND, IBV_WC_SEND, ANY, SEND(_IMM)},
	[IBV_WR_SEND_WITH_INV] = {CRAG_REQUEST_SEND, IBV_WC_SEND, RELIABLE, SEND(_INV)},
	[IBV_WR_RDMA_WRITE] = {CRAG_REQUEST_WRITE, IBV_WC_RDMA_WRITE, CONNECTED, WRITE()},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {CRAG_REQUEST_WRITE, IBV_WC_RDMA_WRITE, CONNECTED,
					WRITE(_IMM)},
	[IBV_WR_RDMA_READ] = {CRAG_REQUEST_READ, IBV_WC_RDMA_READ, RELIABLE,
			      SINGLE(CRAG_READ_REQUEST)},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {CRAG_REQUEST_ATOMIC, IBV_WC_COMP_SWAP, RELIABLE,
				       SINGLE(CRAG_COMPARE_SWAP)},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {CRAG_REQUEST_ATOMIC, IBV_WC_FETCH_ADD, RELIABLE,
					 SINGLE(CRAG_FETCH_ADD)},
	[IBV_WR_ATOMIC_WRITE] = {CRAG_REQUEST_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE, RELIABLE,
				 SINGLE(CRAG_ATOMIC_WRITE)},
	[CRAG_WR_MASKED_CMP_AND_SWP] = {CRAG_REQUEST_ATOMIC, IBV_WC_COMP_SWAP, ON(CRAG_RC),
					SINGLE(CRAG_MASKED_COMPARE_SWAP)},
	[CRAG_WR_MASKED_FETCH_AND_ADD] = {CRAG_REQUEST_ATOMIC, IBV_WC_FETCH_ADD, ON(CRAG_RC),
					  SINGLE(CRAG_MASKED_FETCH_ADD)},
	[IBV_WR_LOCAL_INV] = {CRAG_REQUEST_LOCAL, IBV_WC_LOCAL_INV, CONNECTED, {0}},
	[IBV_WR_BIND_MW] = {CRAG_REQUEST_LOCAL, IBV_WC_BIND_MW, CONNECTED, {0}},
};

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
	/* Another engine may have resolved the old key in its round, or any for a relayed access.
	 */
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

	struct crag_pieces list = crag_request_pieces(qp, request, kind, 0);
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
	    !(crag_request_types[opcode].transports & ON(qp->transport)))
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
	qp->req.next += crag_qp_packets(qp, length);
	return IBV_WC_SUCCESS;
}

void
crag_request_fetch(struct crag_qp *qp, const struct crag_request *request)
{
	struct crag_requester *req = &qp->req;
	struct crag_sent *sent = crag_sent_at(qp, req->fetched);

	*sent = (struct crag_sent){
		.psn = req->next,
		.opcode = IBV_WR_SEND,
		.flags = request->head.flags,
	};

	enum ibv_wc_status status = accept_request(qp, request, sent);

	if (status != IBV_WC_SUCCESS)
		crag_request_fail(qp, req->fetched, status);
	req->fetched++;
	__builtin_prefetch(crag_ring_slot(&req->ring, req->fetched + 1));
}
