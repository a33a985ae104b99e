/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Repeats single READ responses and atomic results.
 *
 * A READ must not see newer memory than a later READ did, and the requester may be holding the
 * later one's bytes. So a response is repeated alone only if it has the ICRC that it first had. If
 * not, a new generation begins: all responses from there on are sent again in order, and the
 * requester drops those of the old generation.
 */
#include <stdlib.h>

#include "roce/core/request.h"
#include "roce/rc/response.h"
#include "roce/selective/private.h"

#define RANGES 128
#define FEWEST_SUMS 64
#define SUMS_OF_USER (8u << 20) /* on one engine. Beyond them, a QP gets only the fewest */

struct range {
	uint32_t psn;
	uint32_t end;
};

struct crag_replays {
	uint32_t recorded; /* the responses from this PSN on have not left in this generation */
	uint32_t head;
	uint32_t tail;
	struct range ranges[RANGES];
	uint32_t sum_count; /* a power of two */
	uint32_t sums[];    /* by PSN. One that has been overwritten only costs a generation */
};

/* Makes room for the ICRCs of all responses that the requester may lack. */
static struct crag_replays *
provide(struct crag_qp *qp)
{
	const struct crag_responder *resp = &qp->resp;
	struct crag_replays *replays = qp->sr.replays;
	uint32_t had = replays ? replays->sum_count : 0, count = had ?: FEWEST_SUMS;
	uint32_t kept = crag_min(resp->response_count, resp->response_mask + 1);
	uint32_t span = crag_response_at(resp, resp->response_count - 1)->limit -
			crag_response_at(resp, resp->response_count - kept)->origin;

	while (count < span && count < CRAG_SET_PSNS &&
	       qp->tenant->sums + 2 * count - had <= SUMS_OF_USER)
		count *= 2;
	if (count == had ||
	    !(replays = realloc(replays, sizeof(*replays) + count * sizeof(uint32_t))))
		return qp->sr.replays;
	if (!had) {
		replays->head = replays->tail = 0;
		replays->recorded = qp->sr.agreed_at;
	}
	for (uint32_t i = had; i < count; i++)
		replays->sums[i] = had ? replays->sums[i - had] : 0;
	replays->sum_count = count;
	qp->tenant->sums += count - had;
	return qp->sr.replays = replays;
}

void
crag_replays_free(struct crag_qp *qp)
{
	if (qp->sr.replays)
		qp->tenant->sums -= qp->sr.replays->sum_count;
	free(qp->sr.replays);
	qp->sr.replays = NULL;
}

static CRAG_LAYOUT(crag_replays);

void
crag_selective_carry(struct crag_image *image, struct crag_qp *qp)
{
	const struct crag_replays *replays = qp->sr.replays;

	CRAG_CARRY_WITH_TAIL(image, crag_replays, replays,
			     replays->sum_count * sizeof(*replays->sums));
}

void
crag_replays_resume(struct crag_qp *qp)
{
	if (qp->sr.replays)
		qp->tenant->sums += qp->sr.replays->sum_count;
}

void
crag_replays_ask(struct crag_qp *qp, uint32_t psn, uint32_t packets)
{
	struct crag_replays *replays = qp->resp.response_count ? provide(qp) : NULL;

	/* The requester asks again for what does not fit. */
	if (!replays || replays->tail - replays->head == RANGES)
		return;
	replays->ranges[replays->tail++ % RANGES] =
		(struct range){psn, psn + crag_min(packets, CRAG_READ_CHUNK)};
	qp->selective |= CRAG_SR_REPLAYS_DUE;
	crag_qp_schedule(qp);
}

/* Finds the response that has `psn`, if that packet has been sent and can be made again. */
static struct crag_response *
find_sent(const struct crag_qp *qp, uint32_t psn, uint32_t *index)
{
	if (!crag_response_find(&qp->resp, psn, index))
		return NULL;

	struct crag_response *response = crag_response_at(&qp->resp, *index);

	return psn - response->first < response->psn - response->first ? response : NULL;
}

void
crag_replays_run(struct crag_qp *qp, uint64_t hop, unsigned int limit)
{
	struct crag_replays *replays = qp->sr.replays;

	for (; replays->head != replays->tail; replays->head++) {
		struct range *range = &replays->ranges[replays->head % RANGES];
		uint32_t index;
		struct crag_response *response = find_sent(qp, range->psn, &index);

		for (; response && range->psn != range->end && range->psn != response->psn;
		     range->psn++) {
			if (qp->worker->burst.count >= limit)
				return;
			crag_response_resend(qp, hop, response, range->psn);
		}
	}
	qp->selective &= ~CRAG_SR_REPLAYS_DUE;
}

uint32_t
crag_replays_served(const struct crag_qp *qp)
{
	const struct crag_responder *resp = &qp->resp;
	const struct crag_replays *replays = qp->sr.replays;
	uint32_t psn = resp->response_next == resp->response_count
			       ? resp->psn
			       : crag_response_at(resp, resp->response_next)->psn;

	for (uint32_t i = replays ? replays->head : 0; replays && i != replays->tail; i++)
		if (crag_before(replays->ranges[i % RANGES].psn, psn))
			psn = replays->ranges[i % RANGES].psn;
	return psn;
}

static void
begin_generation(struct crag_qp *qp, struct crag_replays *replays, uint32_t psn)
{
	uint32_t index;

	if (qp->state == IBV_QPS_ERR || !find_sent(qp, psn, &index))
		return;
	qp->resp.generation = ++qp->sr.sack.generation & CRAG_BTH_GENERATION_MASK;
	replays->recorded = psn;
	replays->head = replays->tail;
	crag_responses_rewind(qp, index, psn);
	CRAG_COUNT(qp->worker, sr_changed_responses);
}

void
crag_selective_audit(struct crag_qp *qp, struct crag_frame *frames, unsigned int count)
{
	struct crag_replays *replays = NULL;

	for (struct crag_frame *frame = frames; frame != frames + count; frame++) {
		const uint8_t *bth = frame->bytes + frame->l3 + crag_network_len(frame->network);
		unsigned int flags = crag_opcodes[bth[0]].flags;

		if (!(flags & CRAG_IS_RESPONSE) || !(flags & (CRAG_IS_READ | CRAG_IS_ATOMIC)) ||
		    (!replays && !(replays = provide(qp))))
			continue;

		uint32_t psn = crag_psn_widen(crag_get32(bth + 8), qp->resp.psn);
		uint32_t *sum = &replays->sums[psn & (replays->sum_count - 1)];
		uint32_t icrc = frame->egress ? crag_get32(frame->bytes + frame->end) : 0;

		if (crag_bth_generation(bth) != qp->resp.generation) {
			frame->egress = CRAG_EGRESS_NONE;
		} else if (!crag_before(psn, replays->recorded)) {
			replays->recorded = psn + 1;
			*sum = icrc;
		} else if (frame->egress && *sum != icrc) {
			frame->egress = CRAG_EGRESS_NONE;
			begin_generation(qp, replays, psn);
		}
	}
}
