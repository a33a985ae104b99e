/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/rc/recovery.h"
#include "roce/core/request.h"

#define ACK_TIMEOUT_UNIT_NS 4096ull
#define ENDLESS_RNR_RETRIES 7

/* The early resend comes after this many round trips, and then after twice as many each time. */
#define PROBE_ROUND_TRIPS 4
#define PROBE_MIN_NS 150000ull
#define PROBE_MAX_BACKOFF 14
/* Where packets have been lost of late, silence is more likely a loss than a slow peer. */
#define LOSSY_PROBE_ROUND_TRIPS 2
#define LOSSY_PROBE_MIN_NS 10000ull
/* Until a round trip has been measured. */
#define FIRST_PROBE_NS 1000000ull

/*
 * Every packet in flight behind a lost one is sent in vain, but a small window leaves both ends
 * idle in turn. The window grows by one for every window^2 / GROWTH acknowledged PSNs, so it
 * settles at about 60 where 1% are lost, 130 at 0.1% and the full 256 at 0.01%.
 */
#define GROWTH 400
#define LEAST_PSNS_A_STEP 4

/* Each NAK may cost another requester one of its seven retries. */
#define NAK_REPEATS 3

enum probe {
	PROBE_NONE,
	PROBE_LAST,    /* the last packet that was sent */
	PROBE_FIRST,   /* the first that is not acknowledged */
	PROBE_RESTART, /* that one too, and once it is acknowledged all the rest */
};

void
crag_window_open(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	uint32_t packets = qp->worker->shared->congestion.max_in_flight >> qp->mtu_shift;

	req->window_max =
		packets < CRAG_WINDOW_MIN ? CRAG_WINDOW_MIN : crag_min(packets, CRAG_WINDOW_MAX);
	req->window = req->window_max;
	req->read_chunk = crag_min(1u << (31 - __builtin_clz(req->window)), CRAG_READ_CHUNK);
	req->overdraft = req->read_depth = 0;
	req->ack_req_mask = req->ack_req_most = CRAG_ACK_REQ_MASK;
}

static void
widen_window(struct crag_requester *req, uint32_t packets)
{
	uint32_t credit = req->window_credit + packets;
	uint32_t step = LEAST_PSNS_A_STEP + req->window * req->window / GROWTH;

	req->window = crag_min(req->window + credit / step, req->window_max);
	req->window_credit = credit % step;
}

static void
narrow_window(struct crag_requester *req)
{
	/* If it took a probe to find the loss, all that was in flight may be gone. */
	req->window -= req->window / (req->probing ? 1 : 4);
	if (req->window < CRAG_WINDOW_MIN)
		req->window = CRAG_WINDOW_MIN;
}

static void
wake_for_deadlines(struct crag_qp *qp)
{
	const struct crag_requester *req = &qp->req;
	uint64_t first = req->probe_at < req->timeout_at ? req->probe_at : req->timeout_at;

	crag_qp_wake_at(qp, first);
}

static bool
is_lossy(const struct crag_qp *qp)
{
	return qp->req.scheme ? qp->selective & CRAG_SR_RECOVERING
			      : qp->req.window < qp->req.window_max;
}

static void
set_probe(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	uint64_t wait = PROBE_MIN_NS + PROBE_ROUND_TRIPS * req->round_trip;

	if (crag_unlikely(!req->round_trip))
		wait = FIRST_PROBE_NS;
	else if (crag_unlikely(is_lossy(qp)) && !qp->congested)
		wait = LOSSY_PROBE_MIN_NS + LOSSY_PROBE_ROUND_TRIPS * req->round_trip;
	req->probe_at = req->scheme || qp->worker->shared->congestion.early_resend
				? qp->worker->now + (wait << req->backoff)
				: CRAG_NEVER;
}

void
crag_recovery_expect(struct crag_qp *qp)
{
	set_probe(qp);
	wake_for_deadlines(qp);
}

static void
restart_timers(struct crag_qp *qp)
{
	uint8_t timeout = qp->attr.timeout;

	qp->req.timeout_at =
		timeout ? qp->worker->now + (ACK_TIMEOUT_UNIT_NS << timeout) : CRAG_NEVER;
	crag_recovery_expect(qp);
}

void
crag_recovery_resent(struct crag_qp *qp)
{
	CRAG_COUNT(qp->worker, retransmitted_packets);
	crag_add_alone(&qp->resent, 1);
}

void
crag_recovery_sent(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;

	if (sq->psn != sq->high) {
		/* A slow peer draws early resends too, so they are no evidence of loss. */
		if (req->probe_due)
			CRAG_COUNT(qp->worker, early_resends);
		else
			crag_recovery_resent(qp);
		req->probe_due = false;
		return;
	}
	if (sq->unacked == sq->high) {
		qp->worker->starts++;
		restart_timers(qp);
	}
	if (!req->timing) {
		req->timing = true;
		req->timed_psn = sq->psn;
		req->timed_at = qp->worker->now;
	}
}

void
crag_recovery_measured(struct crag_qp *qp, uint64_t sample)
{
	struct crag_requester *req = &qp->req;

	/* Quick to rise and slow to fall: a needless resend costs more than a late one. */
	if (sample > req->round_trip)
		req->round_trip = req->round_trip ? (req->round_trip + sample) / 2 : sample;
	else
		req->round_trip -= (req->round_trip - sample) / 16;
}

static uint64_t
measure_round_trip(struct crag_qp *qp)
{
	uint64_t sample = qp->worker->now - qp->req.timed_at + 1;

	crag_recovery_measured(qp, sample);
	qp->req.timing = false;
	qp->req.backoff = 0;
	return sample;
}

/*
 * An ACK that comes promptly after an early resend is probably the ACK of that resend. Timing that
 * from the first transmission would lengthen the next wait, and so the next sample, without end.
 * The back-off stays instead, until a packet is acknowledged that was sent only once. An ACK that
 * comes later shows a slow peer, and is worth learning from.
 */
static bool
acks_probe(const struct crag_requester *req, uint64_t now)
{
	return req->probing && req->round_trip && now - req->probed_at <= 2 * req->round_trip;
}

/*
 * An ACK could now be for either transmission, so it measures nothing. The NAK itself gives a first
 * estimate, and shows that the wait has been long enough.
 */
static void
note_nak(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	if (req->timing && !req->round_trip)
		measure_round_trip(qp);
	req->timing = false;
	req->backoff = 0;
}

static void
go_back(struct crag_qp *qp)
{
	if (qp->req.scheme)
		qp->req.scheme->go_back(qp);
	qp->req.probe_due = false;
	crag_sq_rewind(&qp->sq);
	crag_qp_schedule(qp);
}

static void
probe_first(struct crag_qp *qp, enum probe kind)
{
	qp->req.probing = kind;
	qp->req.probe_psn = qp->sq.unacked;
	go_back(qp);
}

/* Resends the packet before `end`. The ACK or NAK for it shows what the responder lacks. */
static void
probe_last(struct crag_qp *qp, uint32_t end)
{
	struct crag_requester *req = &qp->req;
	struct crag_sq *sq = &qp->sq;

	req->probing = PROBE_LAST;
	req->probe_due = true;
	crag_sq_seek(sq, end - 1);
	/*
	 * For a READ, resend all that its last request still lacks. Once Soft-RoCE has been asked
	 * again for a part, it ignores every request for what lies before that.
	 */
	if (crag_sent_kind(crag_sq_record(sq, sq->cursor)) == CRAG_REQUEST_READ) {
		uint32_t index = sq->psn - crag_sq_record(sq, sq->cursor)->psn;

		crag_sq_seek(sq, sq->psn - crag_min(index & (req->read_chunk - 1),
						    sq->psn - sq->unacked));
	}
	req->probe_psn = sq->psn;
	crag_qp_schedule(qp);
}

void
crag_recovery_progress(struct crag_qp *qp, uint32_t packets)
{
	struct crag_requester *req = &qp->req;
	struct crag_sq *sq = &qp->sq;
	bool guessed = req->probing == PROBE_FIRST && !req->rnr_until && !req->failure;
	uint64_t sample = 0;

	if (acks_probe(req, qp->worker->now))
		req->timing = false;
	if (req->timing && crag_before(req->timed_psn, sq->unacked))
		sample = measure_round_trip(qp);
	if (req->scheme)
		req->scheme->progress(qp, packets, sample);
	else if (crag_unlikely(req->window < req->window_max))
		widen_window(req, packets);
	req->retries = qp->attr.retry_cnt;
	req->rnr_retries = qp->attr.rnr_retry;
	/* A duplicate has found a receive, but what followed the original was dropped. */
	if (crag_unlikely(req->rnr_until))
		go_back(qp);
	req->rnr_until = 0;
	req->rewound = false;
	req->probing = PROBE_NONE;
	crag_sq_skip_acked(sq);
	if (sq->unacked != sq->high) {
		restart_timers(qp);
		/* The rest may be on its way to a slow peer, so probe before resending it all. */
		if (crag_unlikely(guessed) && sq->psn != sq->high)
			probe_last(qp, sq->high);
	}
	crag_qp_schedule(qp);
}

static void
resend_window(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;

	if (req->scheme)
		req->scheme->give_up(qp);
	if (!req->rewound)
		narrow_window(req);
	req->rewound = true;
	req->probing = PROBE_NONE;
	go_back(qp);
}

void
crag_recovery_loss(struct crag_qp *qp)
{
	note_nak(qp);
	resend_window(qp);
	crag_recovery_expect(qp);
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
	const struct crag_sq *sq = &qp->sq;

	if (req->rnr_until)
		return;
	CRAG_COUNT(qp->worker, rnr_nak_retry_err);
	if (!req->rnr_retries) {
		CRAG_COUNT(qp->worker, req_rnr_retries_exceeded);
		crag_request_fail(qp, sq->acked, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	if (req->rnr_retries != ENDLESS_RNR_RETRIES)
		req->rnr_retries--;
	req->retries = qp->attr.retry_cnt;
	note_nak(qp);
	req->rnr_until = qp->worker->now + rnr_delay(code);
	crag_qp_wake_at(qp, req->rnr_until);
}

static void
time_out(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;
	/* In a stall the ACK may be waiting behind the peer's requests, for a slow client. */
	bool counts = qp->worker->now >= qp->route.hop->away_until && !qp->stall;

	CRAG_COUNT(qp->worker, local_ack_timeout_err);
	if (counts && !req->retries) {
		CRAG_COUNT(qp->worker, req_transport_retries_exceeded);
		crag_request_fail(qp, sq->acked, IBV_WC_RETRY_EXC_ERR);
		return;
	}
	req->retries -= counts;
	req->timing = false;
	resend_window(qp);
	restart_timers(qp);
}

/*
 * Whether it has gone back to a READ or an atomic in vain. The responses behind that one were then
 * dropped, and so was any NAK, which the responder need not repeat.
 */
static bool
has_lost_responses(const struct crag_qp *qp)
{
	const struct crag_sq *sq = &qp->sq;

	return qp->req.rewound && !qp->req.failure &&
	       crag_sent_kind(crag_sq_record(sq, sq->acked)) >= CRAG_REQUEST_READ;
}

/*
 * The peer may only be slow, so resend one packet and not the window. The last finds most kinds of
 * loss. But a responder whose NAK was lost may answer nothing except the packet that it expects.
 */
static void
probe(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;

	req->probed_at = qp->worker->now;
	/* A first measurement that held this wait would lengthen all the later ones. */
	if (!req->round_trip)
		req->timed_at = req->probed_at;
	if (req->backoff < PROBE_MAX_BACKOFF)
		req->backoff++;
	if (req->scheme && !req->probing) {
		req->scheme->silence(qp);
		crag_recovery_expect(qp);
		return;
	}
	if (req->probing == PROBE_RESTART || has_lost_responses(qp))
		probe_first(qp, PROBE_RESTART);
	else if (req->probing || req->rewound || req->failure || sq->psn == sq->unacked)
		probe_first(qp, PROBE_FIRST);
	else
		probe_last(qp, sq->psn);
	req->probe_due = true;
	crag_recovery_expect(qp);
}

static bool
resend_waits(const struct crag_qp *qp)
{
	const struct crag_sq *sq = &qp->sq;

	return sq->psn == sq->unacked && (qp->runnable || (qp->congested & CRAG_CONGESTION_PACED));
}

void
crag_recovery_timer(struct crag_qp *qp)
{
	struct crag_requester *req = &qp->req;
	const struct crag_sq *sq = &qp->sq;
	uint64_t now = qp->worker->now;

	if (sq->unacked == sq->high)
		return;
	if (req->rnr_until > now) {
		crag_qp_wake_at(qp, req->rnr_until);
	} else if (req->rnr_until) {
		/* The responder drops all behind a packet that it has no receive for. */
		req->rnr_until = 0;
		probe_first(qp, PROBE_RESTART);
		restart_timers(qp);
	} else if (resend_waits(qp)) {
		/* The resend is still waiting for its turn, so the peer is not late. */
		restart_timers(qp);
	} else if (req->timeout_at <= now) {
		time_out(qp);
	} else if (req->probe_at <= now) {
		probe(qp);
	} else {
		wake_for_deadlines(qp);
	}
}

/*
 * A gap normally gets one NAK. It gets another if a PSN is no higher than the one before. Then the
 * requester has gone back and its resend was lost too, or it is probing because the NAK was lost.
 */
bool
crag_recovery_gap(struct crag_responder *resp, uint32_t psn)
{
	bool is_new = !resp->nak_sent, again = resp->naks_left && !crag_before(resp->ahead, psn);

	resp->naks_left = is_new ? NAK_REPEATS : resp->naks_left - again;
	resp->ahead = psn;
	resp->nak_sent = true;
	return is_new || again;
}

void
crag_recovery_postpone(struct crag_qp *qp, uint64_t ns)
{
	struct crag_requester *req = &qp->req;

	if (req->timeout_at != CRAG_NEVER)
		req->timeout_at += ns;
	if (req->probe_at != CRAG_NEVER)
		req->probe_at += ns;
	req->timing = false;
}
