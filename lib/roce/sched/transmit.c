/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's round: which QP gets a packet, and which QP gets a turn. */
#include <errno.h>

#include "datapath/raw/raw.h"
#include "roce/core/frame.h"
#include "roce/core/prefetch.h"

/* The most frames of one turn while other QPs are waiting, and of one user while others are. */
#define TURN_FRAMES 16
/* Bounds a round in which many QPs have nothing to send, or many timers are due. */
#define QPS_A_ROUND 128

/* Keeps a short frame's share from rounding to nothing at the largest weight. */
#define LEAD_SCALE 256

#define PKEY_BASE_MASK 0x7fff

int
crag_shared_init(struct crag_shared *shared, int event_fd)
{
	shared->congestion = (struct crag_congestion_config)CRAG_CONGESTION_DEFAULTS;
	crag_event_hub_init(&shared->events, event_fd);
	if (crag_table_init(&shared->keys, CRAG_MAX_MR + CRAG_MAX_MW, true) ||
	    crag_table_init(&shared->qps, CRAG_MAX_QP, false) ||
	    crag_table_init(&shared->srqs, CRAG_MAX_SRQ, false) ||
	    crag_table_init(&shared->ahs, CRAG_MAX_AH, false))
		return -ENOMEM;
	return 0;
}

void
crag_shared_free(struct crag_shared *shared)
{
	crag_table_free(&shared->keys);
	crag_table_free(&shared->qps);
	crag_table_free(&shared->srqs);
	crag_table_free(&shared->ahs);
}

void
crag_worker_init(struct crag_worker *worker, struct crag_shared *shared, uint64_t now)
{
	memset(worker, 0, sizeof(*worker));
	worker->shared = shared;
	worker->index = shared->worker_count++;
	worker->now = now;
	worker->wheel.tick = now >> CRAG_TICK_SHIFT;
	crag_worker_set_pressure(worker, CRAG_PRESSURE_NONE);
	for (int i = 0; i < CRAG_LANES; i++) {
		TAILQ_INIT(&worker->lanes[i].shares);
		worker->lanes[i].weight = 1;
	}
	crag_relays_init(&worker->relays, &shared->keys, &shared->atomics, &worker->copier,
			 worker->index);
	shared->workers[worker->index] = worker;
}

void
crag_worker_begin(struct crag_worker *worker, uint64_t now)
{
	worker->now = now;
	atomic_store_explicit(&worker->epoch, worker->shared->epoch, memory_order_release);
}

/* After the round's packets, so that an ACK which has arrived is not taken for lost. */
static void
run_timers(struct crag_worker *worker)
{
	struct crag_timer *timer;

	for (int n = 0; n < QPS_A_ROUND && (timer = crag_wheel_expire(&worker->wheel, worker->now));
	     n++) {
		struct crag_qp *qp =
			(struct crag_qp *)((char *)timer - offsetof(struct crag_qp, timer));

		if (crag_qp_is_sending(qp) && !qp->stall)
			crag_recovery_timer(qp);
		crag_qp_touch(qp);
		crag_qp_schedule(qp);
	}
}

bool
crag_qp_admit(struct crag_qp *qp, const struct crag_packet *packet)
{
	struct crag_worker *worker = qp->worker;
	bool is_response = packet->op.flags & CRAG_IS_RESPONSE;

	if ((crag_unlikely((packet->opcode & CRAG_TRANSPORT_MASK) != qp->transport) &&
	     !((packet->op.flags & CRAG_HAS_MASKS) && qp->type == IBV_QPT_RC)) ||
	    qp->type == (is_response ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND)) {
		CRAG_COUNT(worker, drop_qp_type);
		return false;
	}
	if (is_response
		    ? !crag_qp_is_sending(qp)
		    : qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR || qp->resp.fault.cause) {
		CRAG_COUNT(worker, drop_qp_state);
		return false;
	}
	crag_qp_touch(qp);
	crag_traffic_add(&qp->rx, 1, CRAG_ETH_LEN + packet->length + CRAG_ICRC_LEN);
	return true;
}

static inline void
dispatch(struct crag_qp *qp, const struct crag_packet *packet)
{
	if (!crag_qp_admit(qp, packet))
		return;
	if (qp->transport == CRAG_UD) {
		crag_datagram_receive(qp, packet);
		return;
	}
	if (!crag_route_answered_by(&qp->route, packet)) {
		CRAG_COUNT(qp->worker, drop_address);
		return;
	}
	if (crag_unlikely(crag_congestion_suspected(packet, qp->worker->calm_ecn)))
		crag_congestion_notice(qp, packet);
	if (packet->op.flags & CRAG_IS_RESPONSE)
		crag_completer_receive(qp, packet);
	else
		crag_responder_receive(qp, packet);
}

struct crag_worker *
crag_worker_receive(struct crag_worker *worker, const struct crag_packet *packet)
{
	struct crag_qp *qp = crag_table_find(&worker->shared->qps, packet->qpn);

	if (qp && qp->worker != worker)
		return qp->worker;
	if ((crag_get16(packet->bth + 2) & PKEY_BASE_MASK) != (CRAG_PKEY & PKEY_BASE_MASK))
		CRAG_COUNT(worker, drop_pkey);
	else if (crag_unlikely(packet->opcode == CRAG_CNP))
		crag_congestion_take_cnp(worker, qp, packet);
	else if (qp)
		crag_qp_take(qp, packet, dispatch);
	else if (packet->qpn == CRAG_QPN_MULTICAST &&
		 (packet->opcode & CRAG_TRANSPORT_MASK) == CRAG_UD)
		crag_datagram_multicast(worker, packet);
	else
		CRAG_COUNT(worker, drop_unknown_qp);
	return NULL;
}

/* Whether the requester has sent all that it had, and only the doorbell can bring more. */
static bool
awaits_doorbell(const struct crag_qp *qp)
{
	return qp->dry && qp->req.cursor == qp->req.fetched;
}

/* Spares a QP that has nothing left to do another turn, and a timer that would find it cold. */
static void
let_rest(struct crag_qp *qp)
{
	if (qp->req.retired != qp->req.fetched || crag_answers_pending(qp) || qp->congested)
		return;
	crag_timer_cancel(&qp->worker->wheel, &qp->timer);
	if (qp->runnable)
		crag_qp_unschedule(qp);
}

static void
settle_qp(struct crag_qp *qp)
{
	if (crag_qp_is_sending(qp))
		crag_requests_retire(qp);
	if (awaits_doorbell(qp) && crag_qp_is_sending(qp))
		let_rest(qp);
	if (crag_unlikely(qp->resp.fault.cause))
		crag_responder_give_up(qp);
	if (crag_unlikely(qp->overrun) && qp->state != IBV_QPS_ERR) {
		crag_qp_fail(qp, IBV_QPS_ERR,
			     "its completion queue overran: poll it sooner, or make it larger");
		crag_qp_raise(qp, IBV_EVENT_QP_FATAL);
		crag_qp_flush(qp);
	}
}

void
crag_worker_settle(struct crag_worker *worker)
{
	unsigned int count = 0;

	crag_copier_finish(&worker->copier);
	crag_arrivals_publish(worker);
	for (struct crag_qp *qp; (qp = worker->touched); count++) {
		worker->touched = qp->next_touched;
		qp->touched = false;
		if (!crag_unlikely(qp->stall)) {
			settle_qp(qp);
		} else if (crag_stall_settle(qp)) {
			settle_qp(qp);
			crag_qp_schedule(qp);
		}
	}
	worker->crowded = count >= CRAG_CROWD;
	if (worker->notice_count)
		crag_cq_notify(worker);
}

static void
ask_for_doorbell(struct crag_qp *qp)
{
	if (!qp->armed) {
		qp->armed = true;
		atomic_store_explicit(&qp->shared->armed, 1, memory_order_relaxed);
	}
}

void
crag_qp_arm(struct crag_qp *qp)
{
	ask_for_doorbell(qp);
	/* Pairs with the fence before crag_doorbell_ring. The caller looks at the queues again. */
	atomic_thread_fence(memory_order_seq_cst);
}

void
crag_qp_unwatch(struct crag_qp *qp)
{
	if (qp->watch)
		*qp->watch = (struct crag_watch){0};
	qp->watch = NULL;
}

static void
check_watch(struct crag_watch *watch)
{
	if (watch->seq &&
	    atomic_load_explicit(watch->seq, memory_order_relaxed) == watch->expected) {
		watch->seq = NULL;
		crag_qp_schedule(watch->qp);
	}
}

/* The second half of crag_qp_arm and the last look, with one fence for all of them. */
static void
check_evicted(struct crag_worker *worker)
{
	atomic_thread_fence(memory_order_seq_cst);
	while (worker->evicted_count) {
		struct crag_qp *qp = worker->evicted[--worker->evicted_count];

		if (crag_ring_has(&qp->req.ring, qp->req.fetched))
			crag_qp_schedule(qp);
		else
			qp->dry = !qp->watch;
	}
}

static void
evict(struct crag_worker *worker, struct crag_qp *qp)
{
	if (worker->evicted_count == CRAG_EVICTED_QPS)
		check_evicted(worker);
	ask_for_doorbell(qp);
	worker->evicted[worker->evicted_count++] = qp;
}

void
crag_qp_await_request(struct crag_qp *qp)
{
	struct crag_worker *worker = qp->worker;

	if (!qp->watch) {
		struct crag_watch *watch =
			&worker->watches[worker->next_watch++ % CRAG_WATCHED_QPS];

		if (watch->seq)
			evict(worker, watch->qp);
		if (watch->qp)
			crag_qp_unwatch(watch->qp);
		qp->watch = watch;
	}
	*qp->watch = (struct crag_watch){crag_ring_slot(&qp->req.ring, qp->req.fetched),
					 qp->req.fetched + 1, qp};
}

void
crag_worker_doorbell(struct crag_worker *worker, struct crag_doorbell *bell)
{
	if (!atomic_load_explicit(&bell->top, memory_order_relaxed))
		return;

	struct crag_qp *qp;

	for (unsigned int i = 0; i < CRAG_DOORBELL_HINTS && worker->crowded; i++)
		crag_worker_expect_qp(worker,
				      atomic_load_explicit(&bell->recent[i], memory_order_relaxed));
	/* Each step clears a flag of the engine's own, so a stack with a loop in it still ends. */
	for (uint32_t qpn = atomic_exchange(&bell->top, 0);
	     (qp = crag_table_find(&worker->shared->qps, qpn)) && qp->bell == bell && qp->armed;
	     qpn = atomic_load_explicit(&qp->shared->next, memory_order_relaxed)) {
		if (worker->crowded)
			crag_worker_expect_qp(worker, atomic_load_explicit(&qp->shared->ahead,
									   memory_order_relaxed));
		crag_qp_expect_request(qp);
		qp->armed = qp->dry = false;
		crag_qp_schedule(qp);
	}
}

/*
 * In a ping-pong only the reply is waited for. It leaves in a burst of its own, and the ACK in the
 * next round, so that neither end handles the ACK on the reply's time.
 */
static bool
reply_goes_first(struct crag_qp *qp)
{
	struct crag_responder *resp = &qp->resp;

	resp->ack_put_off = resp->owed == CRAG_ACK_NO_CREDITS && !resp->ack_put_off &&
			    !qp->worker->runnable && !qp->worker->burst.count &&
			    resp->answer_next == resp->answer_count && crag_qp_is_sending(qp) &&
			    crag_ring_has(&qp->req.ring, qp->req.cursor) &&
			    !crag_ring_has(&qp->req.ring, qp->req.cursor + 1);
	return resp->ack_put_off;
}

/* Returns whether the QP has more to send. */
static bool
take_turn(struct crag_qp *qp, unsigned int limit)
{
	uint64_t hop = 0;
	bool more = false;

	crag_qp_touch(qp);
	if (crag_unlikely(qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE))
		crag_qp_flush(qp);
	if (qp->route.hop) {
		hop = crag_hop_load(qp->route.hop);
		if (crag_unlikely(crag_hop_state(hop) == CRAG_HOP_RESOLVING)) {
			crag_qp_wake_at(qp, qp->worker->now + CRAG_RESOLVE_POLL_NS);
			return false;
		}
	}

	bool congested = crag_unlikely(qp->congested);

	if (congested)
		limit = crag_congestion_begin_turn(qp, hop, limit);

	unsigned int first = qp->worker->burst.count;
	bool has_requests = crag_qp_is_sending(qp) && !awaits_doorbell(qp);

	if (!congested && has_requests && reply_goes_first(qp)) {
		crag_requester_run(qp, hop, limit);
		qp->worker->burst.room = qp->worker->burst.count;
		return true;
	}
	/* A long READ response leaves half of the turn to the QP's own requests. */
	if (crag_answers_pending(qp)) {
		bool shares = has_requests && crag_ring_has(&qp->req.ring, qp->req.cursor);

		more = crag_answers_run(qp, hop,
					shares ? (qp->worker->burst.count + limit + 1) / 2 : limit);
	}
	if (has_requests)
		more |= crag_unlikely(qp->transport == CRAG_RAW)
				? crag_raw_run(qp, limit)
				: crag_requester_run(qp, hop, limit);
	return congested ? crag_congestion_end_turn(qp, first, more) : more;
}

/* Within a lane the users take turns, and within a user's share its QPs. Returns the turn's bytes.
 */
static uint32_t
serve_lane(struct crag_worker *worker, struct crag_lane *lane)
{
	const struct crag_burst *burst = &worker->burst;
	struct crag_share *share = TAILQ_FIRST(&lane->shares);
	struct crag_qp *qp = TAILQ_FIRST(&share->qps);
	unsigned int first = burst->count;
	uint32_t bytes = 0;
	bool more;

	crag_qp_unschedule(qp);

	unsigned int limit =
		worker->runnable ? crag_min(first + TURN_FRAMES, burst->room) : burst->room;

	if (!crag_unlikely(worker->stall_count) || !crag_stall_takes_turn(qp, limit, &more))
		more = take_turn(qp, limit);
	share->frames += burst->count - first ?: 1;
	if (crag_unlikely(worker->copier.deferring))
		crag_stall_park(qp, first);
	else if (more)
		crag_qp_schedule(qp);
	if (share != TAILQ_FIRST(&lane->shares)) {
		share->frames = 0;
	} else if (share->frames >= TURN_FRAMES) {
		share->frames = 0;
		TAILQ_REMOVE(&lane->shares, share, link);
		TAILQ_INSERT_TAIL(&lane->shares, share, link);
	}
	for (unsigned int i = first; i < burst->count; i++)
		bytes += burst->frames[i].length;
	crag_traffic_add(&qp->tx, burst->count - first, bytes);
	return bytes;
}

/*
 * Fair queueing by bytes: the turn goes to the lane that is least ahead. Leads are kept relative to
 * that lane's, so none exceeds one turn's bytes, and a lane saves up nothing while it is idle.
 */
static void
serve_by_weight(struct crag_worker *worker)
{
	struct crag_lane *next = &worker->lanes[__builtin_ctz(worker->runnable)];

	for (uint32_t rest = worker->runnable; rest; rest &= rest - 1)
		if (worker->lanes[__builtin_ctz(rest)].lead < next->lead)
			next = &worker->lanes[__builtin_ctz(rest)];
	for (uint32_t rest = worker->runnable, least = next->lead; rest; rest &= rest - 1)
		worker->lanes[__builtin_ctz(rest)].lead -= least;
	next->lead = serve_lane(worker, next) * LEAD_SCALE / next->weight;
}

static void
finish_frame(struct crag_frame *frame)
{
	if (frame->blame.fault && crag_blame_is_void(&frame->blame))
		frame->way = CRAG_WAY_NONE;
	else if (!frame->summed)
		crag_frame_seal(frame, crag_icrc.sum(frame->bytes + frame->l3, frame->network,
						     frame->end - frame->l3));
	if (crag_unlikely(frame->length < CRAG_MIN_FRAME)) {
		memset(frame->bytes + frame->length, 0, CRAG_MIN_FRAME - frame->length);
		frame->length = CRAG_MIN_FRAME;
	}
}

void
crag_worker_transmit(struct crag_worker *worker)
{
	struct crag_burst *burst = &worker->burst;

	if (crag_unlikely(worker->stall_count))
		crag_stalls_poll(worker);
	run_timers(worker);
	for (int i = 0; i < CRAG_WATCHED_QPS; i++)
		check_watch(&worker->watches[i]);
	for (int n = 0; n < QPS_A_ROUND && burst->count < burst->room && worker->runnable; n++) {
		if (crag_unlikely(worker->runnable & (worker->runnable - 1)))
			serve_by_weight(worker);
		else
			serve_lane(worker, &worker->lanes[__builtin_ctz(worker->runnable)]);
	}
	if (worker->evicted_count)
		check_evicted(worker);
	crag_copier_finish(&worker->copier);
	for (unsigned int i = 0; i < burst->count; i++)
		finish_frame(&burst->frames[i]);
	if (worker->touched)
		crag_worker_settle(worker);
}
