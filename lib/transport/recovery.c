/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovery from loss: going back to the first unacknowledged PSN, the timers that call for it, and
 * the window that it shrinks.
 */
#include "transport/request.h"

#define ACK_TIMEOUT_UNIT_NS 4096ull
#define ENDLESS_RNR_RETRIES 7

/* The early resend comes after this many round trips, and then after twice as many each time. */
#define PROBE_ROUND_TRIPS 4
#define PROBE_MIN_NS 150000ull
#define PROBE_MAX_BACKOFF 14

static void
wake_for_deadlines(struct crag_qp *qp)
{
	const struct crag_requester *req = &qp->req;
	uint64_t first = req->probe_at < req->timeout_at ? req->probe_at : req->timeout_at;

	if (first != CRAG_NEVER)
		crag_qp_wake_at(qp, first);
}

static void
set_probe(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	uint64_t wait = PROBE_MIN_NS + PROBE_ROUND_TRIPS * req->round_trip;

	req->probe_at = req->round_trip ? qp->worker->now + (wait << req->backoff) : CRAG_NEVER;
}

static void
restart_timers(struct crag_qp *qp)
{
	uint8_t timeout = qp->attr.timeout;

	qp->req.timeout_at =
		timeout ? qp->worker->now + (ACK_TIMEOUT_UNIT_NS << timeout) : CRAG_NEVER;
	set_probe(qp);
	wake_for_deadlines(qp);
}

/* Called before the packet at `psn` is counted as sent. */
void
crag_recovery_sent(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	if (req->psn != req->high) {
		CRAG_COUNT(qp->worker, retransmitted_packets);
		return;
	}
	if (req->unacked == req->high)
		restart_timers(qp);
	if (!req->timing) {
		req->timing = true;
		req->timed_psn = req->psn;
		req->timed_at = qp->worker->now;
	}
}

static void
measure_round_trip(struct crag_requester *req, uint64_t now)
{
	uint64_t sample = now - req->timed_at + 1;

	/* Quick to rise and slow to fall: a needless resend costs more than a late one. */
	if (sample > req->round_trip)
		req->round_trip = req->round_trip ? (req->round_trip + sample) / 2 : sample;
	else
		req->round_trip -= (req->round_trip - sample) / 16;
	req->timing = false;
	req->backoff = 0;
}

/*
 * An ACK that comes promptly after an early resend is probably the answer to it. Timing that from
 * the first transmission would lengthen the next wait, and so the next sample, without end. The
 * back-off stays instead, until a packet is acknowledged that was sent only once. An ACK that comes
 * later shows a slow peer, and is worth learning from.
 */
static bool
answers_probe(const struct crag_requester *req, uint64_t now)
{
	return req->probing && now - req->probed_at <= 2 * req->round_trip;
}

/*
 * An ACK could now be for either transmission, so it measures nothing. The NAK itself gives a first
 * estimate, and shows that the wait has been long enough.
 */
static void
heard_nak(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	if (req->timing && !req->round_trip)
		measure_round_trip(req, qp->worker->now);
	req->timing = false;
	req->backoff = 0;
}

static void
go_back(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	req->psn = req->unacked;
	req->cursor = req->acked;
	crag_qp_schedule(qp);
}

void
crag_recovery_progress(struct crag_qp *qp, uint32_t packets)
{
	struct crag_requester *req = &qp->req;

	if (answers_probe(req, qp->worker->now))
		req->timing = false;
	if (req->timing && crag_before(req->timed_psn, req->unacked))
		measure_round_trip(req, qp->worker->now);
	if (req->window < CRAG_WINDOW_MAX) {
		/* One more PSN for every eight that are acknowledged. */
		req->window_credit += packets;
		req->window = crag_min(req->window + req->window_credit / 8, CRAG_WINDOW_MAX);
		req->window_credit %= 8;
	}
	req->retries = qp->attr.retry_cnt;
	req->rnr_retries = qp->attr.rnr_retry;
	/* A duplicate has found a receive, but what followed the original was dropped. */
	if (crag_unlikely(req->rnr_until))
		go_back(qp);
	req->rnr_until = 0;
	req->rewound = req->probing = false;
	if (crag_before(req->psn, req->unacked))
		req->psn = req->unacked;
	if (crag_before(req->cursor, req->acked))
		req->cursor = req->acked;
	if (req->unacked != req->high)
		restart_timers(qp);
	crag_qp_schedule(qp);
}

static void
resend_window(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	if (!req->rewound)
		req->window = req->window / 2 > CRAG_WINDOW_MIN ? req->window / 2 : CRAG_WINDOW_MIN;
	req->rewound = true;
	req->probing = false;
	go_back(qp);
}

void
crag_recovery_loss(struct crag_qp *qp)
{
	heard_nak(qp);
	resend_window(qp);
	set_probe(qp);
	wake_for_deadlines(qp);
}

/* Code 0 is the longest; the others double every second step from 10 us. */
static uint64_t
rnr_delay(unsigned int code)
{
	if (code == 1)
		return 10000;
	if (!code)
		code = 32;
	return (code % 2 ? 15000ull : 10000ull) << (code / 2);
}

void
crag_recovery_rnr(struct crag_qp *qp, unsigned int code)
{
	struct crag_requester *req = &qp->req;

	if (req->rnr_until)
		return;
	CRAG_COUNT(qp->worker, rnr_nak_retry_err);
	if (!req->rnr_retries) {
		CRAG_COUNT(qp->worker, req_rnr_retries_exceeded);
		crag_request_fail(qp, req->acked, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	if (req->rnr_retries != ENDLESS_RNR_RETRIES)
		req->rnr_retries--;
	req->retries = qp->attr.retry_cnt;
	heard_nak(qp);
	req->rnr_until = qp->worker->now + rnr_delay(code);
	crag_qp_wake_at(qp, req->rnr_until);
}

static void
time_out(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	CRAG_COUNT(qp->worker, local_ack_timeout_err);
	if (!req->retries) {
		CRAG_COUNT(qp->worker, req_transport_retries_exceeded);
		crag_request_fail(qp, req->acked, IBV_WC_RETRY_EXC_ERR);
		return;
	}
	req->retries--;
	req->timing = false;
	resend_window(qp);
	restart_timers(qp);
}

/* The peer may only be slow, so resend one packet and not the window. */
static void
probe(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	CRAG_COUNT(qp->worker, early_resends);
	req->probing = true;
	req->probed_at = qp->worker->now;
	if (req->backoff < PROBE_MAX_BACKOFF)
		req->backoff++;
	go_back(qp);
	set_probe(qp);
	wake_for_deadlines(qp);
}

void
crag_recovery_timer(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	uint64_t now = qp->worker->now;

	if (req->unacked == req->high)
		return;
	if (req->rnr_until > now) {
		crag_qp_wake_at(qp, req->rnr_until);
	} else if (req->rnr_until) {
		/* The responder drops all behind a packet that it has no receive for. */
		req->rnr_until = 0;
		req->probing = true;
		go_back(qp);
		restart_timers(qp);
	} else if (req->psn == req->unacked && qp->runnable) {
		/* The resend is still waiting for its turn, so the peer is not to blame. */
		restart_timers(qp);
	} else if (req->timeout_at <= now) {
		time_out(qp);
	} else if (req->probe_at <= now) {
		probe(qp);
	} else {
		wake_for_deadlines(qp);
	}
}
