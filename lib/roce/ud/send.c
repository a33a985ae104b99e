/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns each send request into one datagram. */
#include "roce/core/request.h"
#include "roce/ud/ud.h"

/* A request whose Q_Key has this bit set is sent with the QP's own Q_Key. */
#define QKEY_OF_QP 0x80000000u

static void
build(struct crag_qp *qp, const struct crag_request *request, const struct crag_route *route,
      uint64_t hop)
{
	const struct crag_send_wqe *head = &request->head;
	const struct crag_sent *sent = crag_sq_record(&qp->sq, qp->sq.cursor);
	struct crag_bth bth = {
		.qpn = route->multicast ? CRAG_QPN_MULTICAST : head->ud.qpn,
		.psn = qp->sq.psn,
		.opcode = CRAG_UD | crag_request_types[sent->opcode].operation[3],
		.solicited = sent->flags & IBV_SEND_SOLICITED,
	};
	struct crag_draft draft = crag_frame_begin(qp->worker, route, hop, bth, sent->length,
						   crag_requester_on_fault(qp, bth.psn));

	crag_put_deth(draft.bth + CRAG_BTH_LEN,
		      head->ud.qkey & QKEY_OF_QP ? qp->attr.qkey : head->ud.qkey, qp->entry.number);
	if (crag_opcodes[bth.opcode].flags & CRAG_HAS_IMM)
		memcpy(draft.payload - CRAG_IMM_LEN, &head->imm, CRAG_IMM_LEN);
	crag_request_put_payload(qp, sent, request, &draft, 0);
}

bool
crag_datagram_run(struct crag_qp *qp, unsigned int limit)
{
	struct crag_worker *worker = qp->worker;
	struct crag_request request;

	while (crag_request_next(qp, &request)) {
		const struct crag_ah *ah =
			crag_table_find(&worker->shared->ahs, request.head.ud.ah);

		if (!ah || ah->pd != qp->accessor.pd) {
			crag_request_fail(qp, qp->sq.cursor, IBV_WC_LOC_QP_OP_ERR);
			return false;
		}

		uint64_t hop = crag_hop_load(ah->route.hop);

		if (crag_hop_state(hop) == CRAG_HOP_RESOLVING) {
			crag_qp_wake_at(qp, worker->now + CRAG_RESOLVE_POLL_NS);
			return false;
		}
		if (worker->burst.count >= limit)
			return true;
		build(qp, &request, &ah->route, hop);
		crag_sq_send_unreliably(&qp->sq, 1);
		crag_sq_advance(&qp->sq);
	}
	return false;
}
