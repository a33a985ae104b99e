/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rules for sending that the requester and its express path both follow. Those for fetching a
 * request are in roce/core/request.h. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/request.h"

/* How many more PSNs the window allows to be in flight. */
static inline uint32_t
crag_window_room(const struct crag_qp *qp)
{
	uint32_t in_flight = qp->sq.psn - qp->sq.unacked;

	return in_flight < qp->req.window ? qp->req.window - in_flight : 0;
}

/*
 * Whether a packet that takes that many PSNs may be sent now. With nothing in flight, even a READ
 * request that is larger than the window may. During a probe only the probe's packet may.
 */
static inline bool
crag_window_admits(const struct crag_qp *qp, uint32_t packets)
{
	if (crag_unlikely(qp->req.probing))
		return qp->sq.psn == qp->req.probe_psn;

	uint32_t room = crag_window_room(qp);

	return (room && packets <= room + qp->req.overdraft) || qp->sq.psn == qp->sq.unacked;
}

/* Whether a new READ or atomic must wait. As on hardware, a depth of 0 still allows one. */
static inline bool
crag_rd_atomic_full(const struct crag_qp *qp)
{
	return qp->req.reads &&
	       qp->req.reads >= (uint32_t)(qp->req.read_depth ?: qp->attr.max_rd_atomic);
}

/*
 * How many PSNs the packet at `psn` of a READ or an atomic takes. A READ's chunks have
 * fixed ends, so a retransmitted request is always the tail of one that the responder remembers.
 */
static inline uint32_t
crag_rd_atomic_packets(const struct crag_qp *qp, const struct crag_sent *sent, uint32_t psn,
		       uint32_t end)
{
	uint32_t chunk = qp->req.read_chunk, index = psn - sent->psn;

	return crag_min(chunk - (index & (chunk - 1)), end - psn);
}

/* For a packet that is not the last of its message. */
static inline bool
crag_asks_for_ack(const struct crag_qp *qp, uint32_t psn)
{
	return qp->req.probing || !(psn & qp->req.ack_req_mask);
}

/* The BTH of a packet of a SEND or a WRITE. */
static inline struct crag_bth
crag_message_bth(const struct crag_qp *qp, const struct crag_sent *sent, uint32_t psn, bool last)
{
	bool first = psn == sent->psn;

	return (struct crag_bth){
		.qpn = qp->attr.dest_qpn,
		.psn = psn,
		.opcode = qp->transport |
			  crag_request_types[sent->opcode].operation[first + 2 * last],
		.solicited = last && (sent->flags & IBV_SEND_SOLICITED) &&
			     sent->opcode != IBV_WR_RDMA_WRITE,
		.ack_request = crag_qp_reliable(qp) && (last || crag_asks_for_ack(qp, psn)),
	};
}
