/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's end: agrees, holds early requests, and reports them in SACKs. */
#include "roce/core/frame.h"
#include "roce/rc/rc.h"
#include "roce/selective/private.h"

static void
queue_sack(struct crag_qp *qp)
{
	qp->selective |= CRAG_SR_SACK_DUE;
	crag_qp_schedule(qp);
}

/* Any probe renews the agreement, so a QP that was reset alone does not go on with half of it. */
void
crag_receiver_take_probe(struct crag_qp *qp, const struct crag_probe *probe, bool direct)
{
	struct crag_sack *sack = &qp->sr.sack;
	uint32_t psn = crag_psn_widen(probe->psn, qp->resp.psn);
	bool renews = !(qp->selective & CRAG_SR_RESPONDER) || probe->nonce != sack->probe.nonce;
	uint8_t survey = renews ? 0 : sack->probe.survey;

	if ((renews && !qp->worker->shared->congestion.selective_repeat) ||
	    psn - qp->resp.psn + CRAG_SET_PSNS > 2 * CRAG_SET_PSNS) {
		CRAG_COUNT(qp->worker, drop_selective_refused);
		return;
	}
	if (renews) {
		crag_hold_clear(qp, &qp->sr.requests);
		qp->selective |= CRAG_SR_RESPONDER;
		qp->resp.nak_sent = false;
		qp->sr.agreed_at = crag_replays_served(qp);
		crag_selective_show(qp);
	}
	if (renews || crag_before(sack->probe.number, probe->number)) {
		sack->probe = *probe;
		sack->prompt = true;
	}
	if (probe->survey && probe->survey != survey) {
		survey = probe->survey;
		sack->paths = 0;
	}
	sack->probe.survey = survey;
	if (crag_before(probe->time + CRAG_SKEW_NS, sack->probe.time))
		sack->paths &= ~(1u << probe->path);
	else if (probe->survey && direct)
		sack->paths |= 1u << probe->path;
	queue_sack(qp);
}

static uint32_t
psns_of(const struct crag_qp *qp, const struct crag_packet *packet)
{
	if (!(packet->op.flags & CRAG_IS_READ))
		return 1;
	return crag_qp_packets(qp, crag_get32(crag_packet_extension(packet) + 12));
}

void
crag_receiver_take_unexpected(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_responder *resp = &qp->resp;
	uint32_t psn = crag_psn_widen(packet->psn, resp->psn);
	bool early = !crag_before(psn, resp->psn);
	bool twin = (packet->op.flags & CRAG_IS_READ) && !packet->ack_request;

	if (!(early && crag_hold_trusts(qp->worker, packet)) &&
	    !crag_worker_verify(qp->worker, packet))
		return;
	if (early) {
		CRAG_COUNT(qp->worker, out_of_sequence);
		/* After a NAK the requester sends everything again. */
		if (resp->nak_sent)
			return;
		qp->sr.sack.duplicates +=
			crag_hold_add(qp, &qp->sr.requests, packet, psn, psns_of(qp, packet),
				      resp->psn) == CRAG_HOLD_DUPLICATE &&
			!(packet->op.flags & CRAG_IS_READ);
		qp->selective |= CRAG_SR_HOLDING;
		queue_sack(qp);
	} else if (packet->op.flags & (CRAG_IS_SEND | CRAG_IS_WRITE)) {
		qp->sr.sack.duplicates++;
		crag_responder_receive(qp, packet);
	} else {
		CRAG_COUNT(qp->worker, duplicate_request);
		if (!twin)
			crag_replays_ask(qp, psn, psns_of(qp, packet));
	}
}

void
crag_receiver_send_sack(struct crag_qp *qp, uint64_t hop)
{
	struct crag_sack *sack = &qp->sr.sack;
	uint32_t from = crag_word_start(qp->resp.psn), words = 0;

	crag_hold_next(qp, &qp->sr.requests, qp->resp.psn);

	const struct crag_hold *hold = qp->sr.requests;

	if (hold)
		words = crag_min((hold->end - from - 1) / CRAG_WORD_PSNS + 1,
				 (crag_qp_mtu(qp) - CRAG_SACK_LEN) / sizeof(uint64_t));
	sack->psn = qp->resp.psn;
	sack->served = crag_replays_served(qp);
	sack->number++;
	sack->time = qp->worker->now;
	sack->read_depth = qp->attr.max_dest_rd_atomic ? qp->resp.response_mask + 1 : 0;

	/* As an ACK is, it is withheld if a request that it covers fails in this round. */
	struct crag_draft draft = crag_frame_begin(
		qp->worker, &qp->route, hop,
		(struct crag_bth){.qpn = qp->attr.dest_qpn, .psn = sack->psn, .opcode = CRAG_SACK},
		words * sizeof(uint64_t),
		(struct crag_fault_target){&qp->resp.fault, sack->psn - 1, 0});

	crag_sack_put(draft.extension, sack);
	for (uint32_t i = 0; i < words; i++) {
		uint64_t word = htole64(CRAG_SET_WORD(&hold->covered, from + i * CRAG_WORD_PSNS));

		memcpy(draft.payload + i * sizeof(word), &word, sizeof(word));
	}
	sack->prompt = false;
	qp->selective &= ~CRAG_SR_SACK_DUE;
	CRAG_COUNT(qp->worker, sr_sacks);
}
