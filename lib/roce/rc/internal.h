/* SPDX-License-Identifier: BSD-3-Clause */
/* What the transport's own files ask of each other. */
#pragma once

#include "roce/core/qp.h"
#include "roce/stall/stall.h"

#define crag_unlikely(condition) __builtin_expect(!!(condition), 0)

static inline bool
crag_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline uint32_t
crag_min(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

/* The 32-bit PSN nearest to `near` whose low 24 bits are `psn`. */
static inline uint32_t
crag_psn_widen(uint32_t psn, uint32_t near)
{
	return near + (uint32_t)((int32_t)((psn - near) << 8) >> 8);
}

static inline uint32_t
crag_qp_mtu(const struct crag_qp *qp)
{
	return 1u << qp->mtu_shift;
}

static inline uint32_t
crag_qp_packets(const struct crag_qp *qp, uint32_t length)
{
	return length ? ((length - 1) >> qp->mtu_shift) + 1 : 1;
}

static inline bool
crag_qp_reliable(const struct crag_qp *qp)
{
	return qp->transport == CRAG_RC || qp->transport == CRAG_XRC;
}

static inline bool
crag_qp_is_sending(const struct crag_qp *qp)
{
	return qp->shared && (qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD);
}

static inline void
crag_qp_schedule(struct crag_qp *qp)
{
	if (qp->runnable)
		return;

	struct crag_share *share = &qp->tenant->shares[qp->lane];

	if (TAILQ_EMPTY(&share->qps)) {
		TAILQ_INIT(&share->qps);
		TAILQ_INSERT_TAIL(&qp->worker->lanes[qp->lane].shares, share, link);
		qp->worker->runnable |= 1u << qp->lane;
	}
	qp->runnable = true;
	TAILQ_INSERT_TAIL(&share->qps, qp, run_link);
}

/* The QP must be runnable. */
static inline void
crag_qp_unschedule(struct crag_qp *qp)
{
	struct crag_share *share = &qp->tenant->shares[qp->lane];
	struct crag_lane *lane = &qp->worker->lanes[qp->lane];

	qp->runnable = false;
	TAILQ_REMOVE(&share->qps, qp, run_link);
	if (!TAILQ_EMPTY(&share->qps))
		return;
	TAILQ_REMOVE(&lane->shares, share, link);
	if (TAILQ_EMPTY(&lane->shares))
		qp->worker->runnable &= ~(1u << qp->lane);
}

/* Has crag_worker_settle look at the QP. Faults and completions take effect only there. */
static inline void
crag_qp_touch(struct crag_qp *qp)
{
	if (!qp->touched) {
		qp->touched = true;
		qp->next_touched = qp->worker->touched;
		qp->worker->touched = qp;
	}
}

static inline void
crag_qp_wake_at(struct crag_qp *qp, uint64_t ns)
{
	crag_timer_set(&qp->worker->wheel, &qp->timer, ns);
}

static inline void
crag_qp_raise(struct crag_qp *qp, unsigned int event)
{
	crag_event_raise(&qp->worker->shared->events, &qp->events, event);
}

/* Checks the ICRC, and counts the packet if it is wrong. */
static inline bool
crag_worker_verify(struct crag_worker *worker, const struct crag_packet *packet)
{
	if (crag_packet_intact(packet))
		return true;
	CRAG_COUNT(worker, rx_icrc_encapsulated);
	return false;
}

/* Gives a QP a packet by `take`, now or when its stall has ended. */
static inline __attribute__((always_inline)) void
crag_qp_take(struct crag_qp *qp, const struct crag_packet *packet, crag_packet_taker *take)
{
	struct crag_worker *worker = qp->worker;

	if (crag_unlikely(worker->arrival_count == CRAG_ARRIVALS))
		crag_worker_settle(worker);
	if (crag_unlikely(worker->stall_count) && crag_stall_keeps_packet(qp, packet, take))
		return;
	take(qp, packet);
	if (crag_unlikely(worker->copier.deferring))
		crag_stall_collect(qp);
}

/* worker.c: the send queue is dry; schedule the QP when its next request is posted. */
void crag_qp_await_request(struct crag_qp *qp);
void crag_qp_arm(struct crag_qp *qp);
void crag_qp_unwatch(struct crag_qp *qp);
/* Whether the QP can take the packet now; if so it is touched. */
bool crag_qp_admit(struct crag_qp *qp, const struct crag_packet *packet);

/* qp.c */
void crag_qp_fail(struct crag_qp *qp, enum ibv_qp_state state, const char *why);
void crag_qp_flush(struct crag_qp *qp);

/* requester.c: sends until the burst holds `limit` frames. Returns whether it has more to send. */
bool crag_requester_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);

/* express.c: the same for new one-packet messages of RC. False may leave any request unsent. */
bool crag_express_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);

/* completer.c */
void crag_completer_receive(struct crag_qp *qp, const struct crag_packet *packet);

/* recovery.c */
void crag_window_open(struct crag_qp *qp);
void crag_recovery_sent(struct crag_qp *qp);
void crag_recovery_progress(struct crag_qp *qp, uint32_t packets);
void crag_recovery_loss(struct crag_qp *qp);
void crag_recovery_rnr(struct crag_qp *qp, unsigned int code);
void crag_recovery_timer(struct crag_qp *qp);
/* For packets that left that much later than they were counted as sent. */
void crag_recovery_postpone(struct crag_qp *qp, uint64_t ns);
/* For the responder: whether to send a NAK for the packet at `psn`, which is beyond a gap. */
bool crag_recovery_gap(struct crag_responder *resp, uint32_t psn);

/* retire.c */
void crag_request_fail(struct crag_qp *qp, uint32_t position, enum ibv_wc_status status);
void crag_requests_retire(struct crag_qp *qp);
void crag_requests_flush(struct crag_qp *qp);

/* responder.c and datagram.c */
void crag_responder_receive(struct crag_qp *qp, const struct crag_packet *packet);
void crag_datagram_receive(struct crag_qp *qp, const struct crag_packet *packet);
void crag_datagram_multicast(struct crag_worker *worker, const struct crag_packet *packet);

/* answer.c */
void crag_answer_request(struct crag_qp *qp, const struct crag_packet *packet);
void crag_answer_again(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn);
/* As crag_requester_run, for READ responses, atomic results, and then the ACK or NAK. */
bool crag_answers_run(struct crag_qp *qp, uint64_t hop, unsigned int limit);
/* Gives the newest answer, that of an atomic which was deferred, its result. */
void crag_answer_complete(struct crag_qp *qp, uint64_t before);
/* Adds an RNR NAK to the burst, which must have room. */
void crag_answer_not_ready(struct crag_qp *qp, uint32_t psn, uint8_t timer);

static inline bool
crag_answers_pending(const struct crag_qp *qp)
{
	return qp->resp.owed || qp->resp.answer_next != qp->resp.answer_count;
}

/* Why a responder gives up: the cause in its fault. */
enum crag_refusal {
	CRAG_REFUSE_NOTHING,
	CRAG_REFUSE_SEQUENCE,
	CRAG_REFUSE_LENGTH,
	CRAG_REFUSE_MISALIGNED,
	CRAG_REFUSE_TOO_MANY_READS,
	CRAG_REFUSE_SRQ,
	CRAG_REFUSE_EXTENSION,
	CRAG_REFUSE_INVALIDATE,
	CRAG_REFUSE_ACCESS,
	CRAG_REFUSE_UNMAPPED,
	CRAG_REFUSE_TOO_LONG,
	CRAG_REFUSE_RECEIVE_KEY,
};

static inline struct crag_blame
crag_responder_blame(struct crag_qp *qp, enum crag_refusal cause)
{
	return (struct crag_blame){&qp->resp.fault, qp->resp.psn, cause};
}

/* Refuses the packet at the expected PSN. */
static inline void
crag_responder_refuse(struct crag_qp *qp, enum crag_refusal cause)
{
	crag_fault_raise(&qp->resp.fault, qp->resp.psn, cause);
}

/* The receive queue that serves a message: for XRC the SRQ that it names, which may be gone. */
static inline struct crag_rq *
crag_responder_queue(const struct crag_qp *qp, uint32_t srqn)
{
	if (qp->type != IBV_QPT_XRC_RECV)
		return qp->rq;

	struct crag_rq *srq = crag_table_find(&qp->worker->shared->srqs, srqn);

	return srq && srq->xrcd == qp->xrcd ? srq : NULL;
}

/* Checks a peer's key and range against the QP's rights and the key's. */
static inline bool
crag_responder_resolve(const struct crag_qp *qp, uint32_t srqn, uint32_t rkey, uint64_t addr,
		       uint32_t length, uint32_t access, struct crag_span *span)
{
	struct crag_accessor who = qp->accessor;

	if (qp->type == IBV_QPT_XRC_RECV) {
		const struct crag_rq *srq = crag_responder_queue(qp, srqn);

		if (!srq)
			return false;
		who.pd = srq->pd;
	}
	return (qp->attr.access & access) &&
	       crag_key_resolve(&qp->worker->shared->keys, &who, rkey, addr, length, access, span);
}

/* arrival.c: prepares the completion of the held receive, which crag_arrival_commit then queues. */
struct crag_arrival *crag_arrival_prepare(struct crag_qp *qp, const struct crag_rq *rq,
					  const struct crag_packet *packet, uint32_t length);
void crag_arrival_commit(struct crag_qp *qp);
void crag_arrival_publish(struct crag_arrival *arrival);
void crag_arrival_flush(struct crag_arrival *arrival);
void crag_arrivals_publish(struct crag_worker *worker);
/* Acts on the responder's fault. */
void crag_responder_give_up(struct crag_qp *qp);
void crag_receive_release(struct crag_qp *qp, enum ibv_wc_status status);
void crag_receives_flush(struct crag_qp *qp);
