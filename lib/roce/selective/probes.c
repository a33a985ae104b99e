/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends probes, and the offers that carry the first of them. */
#include "roce/core/frame.h"
#include "roce/selective/private.h"

/*
 * An offer counts unless the peer has been silent since the one before. Each that does makes
 * the wait twice as long.
 */
#define OFFERS 8
#define FIRST_WAIT_NS 1000000ull

static struct crag_probe
next_probe(struct crag_qp *qp)
{
	return (struct crag_probe){
		.psn = qp->sq.psn,
		.nonce = qp->sr.nonce,
		.number = ++qp->sr.probes,
		.time = qp->worker->now,
	};
}

void
crag_probe_send(struct crag_qp *qp, uint64_t hop, uint8_t survey, uint8_t path)
{
	struct crag_probe probe = next_probe(qp);

	/* On another path it may pass packets that are not lost. */
	if (survey)
		probe.psn = qp->sq.unacked;

	struct crag_bth bth = {.qpn = qp->attr.dest_qpn, .psn = probe.psn, .opcode = CRAG_PROBE};
	struct crag_draft draft = crag_frame_begin(qp->worker, &qp->route, hop, bth, 0,
						   (struct crag_fault_target){0});

	probe.survey = survey;
	probe.path = path;
	crag_probe_put(draft.extension, &probe);
	CRAG_COUNT(qp->worker, sr_probes);
}

void
crag_offer_send(struct crag_qp *qp, uint64_t hop)
{
	struct crag_selective *sr = &qp->sr;
	struct crag_bth bth = {.qpn = CRAG_MAD_QPN, .opcode = CRAG_UD | CRAG_SEND_ONLY};

	/* Packets between the QPs of one device are never lost. */
	if (crag_hop_state(hop) == CRAG_HOP_LOCAL)
		qp->selective &= ~CRAG_SR_OFFERING;
	if (crag_hop_state(hop) != CRAG_HOP_READY || qp->worker->now < sr->offer_at ||
	    !crag_ring_has(&qp->sq.ring, qp->sq.acked) || !crag_burst_has_room(qp))
		return;

	struct crag_draft draft = crag_frame_begin(qp->worker, &qp->route, hop, bth, CRAG_MAD_SIZE,
						   (struct crag_fault_target){0});

	crag_offer_put(draft.bth + CRAG_BTH_LEN,
		       &(struct crag_offer){qp->attr.dest_qpn, qp->entry.number, next_probe(qp)});
	CRAG_COUNT(qp->worker, sr_offers);
	sr->offers += !sr->offer_at || (!(qp->selective & CRAG_SR_PAUSED) &&
					(sr->offer_psn != qp->sq.unacked || !qp->req.backoff));
	sr->offer_psn = qp->sq.unacked;
	sr->offer_at = qp->worker->now + (FIRST_WAIT_NS << (sr->offers - 1));
	if (sr->offers == OFFERS)
		qp->selective &= ~CRAG_SR_OFFERING;
}
