/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/stall/stall.h"

#include <stdlib.h>

#include "datapath/raw/raw.h"
#include "roce/rc/internal.h"

/* What the stalled QPs of one context and of one user may hold of an engine's memory. */
#define CONTEXT_BYTES ((size_t)16 << 20)
#define USER_BYTES ((size_t)256 << 20)
#define MOST_HELD_PACKETS 1024
/* How long a QP waits that is over those limits. */
#define RETRY_NS 1000000
/* The most payload of one job. Two such jobs fit a relay's ring. */
#define JOB_BYTES (CRAG_RELAY_BYTES / 2)
/*
 * From then on a peer that sends a request is told to wait, for 164 ms at a time, so that it
 * does not run out of retries. One that allows no RNR retries would fail at that.
 */
#define PATIENCE_NS 200000000
#define RNR_TIMER 28

enum phase {
	OPEN,	    /* it has no job, but packets are held */
	COLLECTING, /* its job grows until the worker settles */
	WAITING,    /* for the client */
	SENDING,    /* the parked frames */
	SETTLING,
};

struct held_packet {
	STAILQ_ENTRY(held_packet) link;
	crag_packet_taker *take;
	struct crag_packet packet;
	uint8_t bytes[];
};

struct crag_stall {
	struct crag_relay_job job;
	struct crag_qp *qp; /* NULL once that has gone; the job then only has to end */
	enum phase phase;
	bool has_atomic;
	bool holds_responder; /* from `first_psn` on */
	uint32_t first_psn;
	bool sends_next; /* in OPEN, sending and receiving take turns */
	bool owes_nak;
	uint64_t since;
	size_t job_bytes;
	unsigned int held_count;
	STAILQ_HEAD(, held_packet) held;
	/* Stands in for those of the answers, which may be moved meanwhile. */
	struct crag_fault replay_fault;
	uint8_t *frame_bytes;
	unsigned int frame_count;
	unsigned int frames_sent;
	unsigned int arrival_count;
	struct crag_frame frames[CRAG_BURST];
	struct crag_arrival arrivals[CRAG_ARRIVALS];
};

static void
charge_owner(struct crag_qp *qp, ssize_t bytes)
{
	qp->tenant->stalled_bytes += bytes;
	if (qp->space)
		qp->space->stalled_bytes[qp->worker->index] += bytes;
}

static void
charge_job(struct crag_stall *stall, ssize_t bytes)
{
	stall->job_bytes += bytes;
	charge_owner(stall->qp, bytes);
}

/* An XRC target has no context, and stores into the regions of any. */
static bool
is_over_limit(const struct crag_qp *qp)
{
	const struct crag_space *space = qp->space;

	if (space && space->stalled_bytes[qp->worker->index] > CONTEXT_BYTES)
		return true;
	return qp->tenant->stalled_bytes > USER_BYTES && (!space || space->relays);
}

static struct crag_stall *
stall_of(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	if (stall || !(stall = malloc(sizeof(*stall))))
		return stall;
	memset(stall, 0, offsetof(struct crag_stall, frames));
	stall->qp = qp;
	STAILQ_INIT(&stall->held);
	charge_owner(qp, sizeof(*stall));
	qp->worker->stall_count++;
	return qp->stall = stall;
}

static void
drop_first_packet(struct crag_stall *stall)
{
	struct held_packet *held = STAILQ_FIRST(&stall->held);

	STAILQ_REMOVE_HEAD(&stall->held, link);
	stall->held_count--;
	charge_owner(stall->qp, -(ssize_t)(sizeof(*held) + held->packet.length));
	free(held);
}

static void
drop_frames(struct crag_stall *stall)
{
	free(stall->frame_bytes);
	stall->frame_bytes = NULL;
	stall->frame_count = stall->frames_sent = 0;
	charge_job(stall, -(ssize_t)stall->job_bytes);
}

static void
free_stall(struct crag_worker *worker, struct crag_stall *stall)
{
	worker->stall_count--;
	free(stall);
}

/* Parts a QP from a stall that holds nothing of its any more. */
static void
part(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	charge_owner(qp, -(ssize_t)sizeof(*stall));
	qp->stall = NULL;
	stall->qp = NULL;
	if (stall->phase != WAITING)
		free_stall(qp->worker, stall);
}

/* Without memory for a stall, the accesses fail. */
static struct crag_stall *
take_accesses(struct crag_qp *qp)
{
	struct crag_copier *copier = &qp->worker->copier;
	struct crag_stall *stall = STAILQ_EMPTY(&copier->deferred) ? NULL : stall_of(qp);
	const struct crag_access *access;

	copier->deferring = false;
	crag_qp_touch(qp);
	if (!stall) {
		crag_accesses_fail(&copier->deferred);
		return NULL;
	}
	if (stall->phase == OPEN) {
		stall->phase = COLLECTING;
		stall->job = (struct crag_relay_job){.epoch = qp->worker->epoch};
		STAILQ_INIT(&stall->job.accesses);
	}
	STAILQ_FOREACH(access, &copier->deferred, link)
	{
		if (!stall->holds_responder && access->blame.fault == &qp->resp.fault) {
			stall->holds_responder = true;
			stall->first_psn = access->blame.psn;
		}
		stall->has_atomic |= access->kind == CRAG_ACCESS_ATOMIC;
		charge_job(stall, (ssize_t)(sizeof(*access) + access->length));
	}
	STAILQ_CONCAT(&stall->job.accesses, &copier->deferred);
	return stall;
}

void
crag_stall_collect(struct crag_qp *qp)
{
	take_accesses(qp);
}

static void
adopt_blame(struct crag_stall *stall, struct crag_blame *blame)
{
	const struct crag_qp *qp = stall->qp;

	if (!blame->fault || blame->fault == &qp->req.fault || blame->fault == &qp->resp.fault)
		return;
	if (crag_blame_is_void(blame))
		crag_fault_raise(&stall->replay_fault, blame->psn, blame->cause);
	blame->fault = &stall->replay_fault;
}

/* The loads come in the order of their frames. */
static void
move_frames(struct crag_stall *stall, const struct crag_frame *frames, unsigned int count)
{
	struct crag_access *load = STAILQ_FIRST(&stall->job.accesses);
	uint8_t *bytes = stall->frame_bytes;

	stall->replay_fault.cause = 0;
	for (const struct crag_frame *frame = frames; frame != frames + count; frame++) {
		struct crag_frame *parked = &stall->frames[stall->frame_count++];
		size_t done = 0;

		for (; load && (size_t)(load->to - frame->bytes) < frame->length;
		     load = STAILQ_NEXT(load, link)) {
			size_t at = load->to - frame->bytes;

			memcpy(bytes + done, frame->bytes + done, at - done);
			done = at + load->length;
			load->to = bytes + at;
			adopt_blame(stall, &load->blame);
		}
		memcpy(bytes + done, frame->bytes + done, frame->length - done);
		*parked = *frame;
		parked->bytes = bytes;
		adopt_blame(stall, &parked->blame);
		bytes += frame->length;
	}
}

void
crag_stall_park(struct crag_qp *qp, unsigned int first)
{
	struct crag_worker *worker = qp->worker;
	struct crag_burst *burst = &worker->burst;
	size_t size = 0;

	crag_copier_finish(&worker->copier);
	for (unsigned int i = first; i < burst->count; i++)
		size += burst->frames[i].length;

	uint8_t *bytes = size ? malloc(size) : NULL;

	if (!bytes)
		crag_accesses_fail(&worker->copier.deferred);

	struct crag_stall *stall = take_accesses(qp);

	if (stall && bytes) {
		stall->frame_bytes = bytes;
		charge_job(stall, (ssize_t)size);
		move_frames(stall, burst->frames + first, burst->count - first);
		burst->count = first;
		return;
	}
	free(bytes);
	for (unsigned int i = first; i < burst->count && qp->transport == CRAG_RAW; i++)
		crag_raw_finish(worker, &burst->frames[i]);
}

static void
hold(struct crag_stall *stall, const struct crag_packet *packet, crag_packet_taker *take)
{
	size_t size = packet->length + CRAG_ICRC_LEN, bth = packet->bth - packet->l3;
	struct held_packet *held = NULL;

	if (stall->held_count == MOST_HELD_PACKETS || is_over_limit(stall->qp) ||
	    !(held = malloc(sizeof(*held) + size))) {
		CRAG_COUNT(stall->qp->worker, drop_memory_stalled);
		return;
	}
	held->take = take;
	held->packet = *packet;
	held->packet.l3 = memcpy(held->bytes, packet->l3, size);
	held->packet.payload = held->bytes + (packet->payload - packet->l3);
	if (stall->qp->transport != CRAG_RAW)
		held->packet.bth = held->bytes + bth;
	STAILQ_INSERT_TAIL(&stall->held, held, link);
	stall->held_count++;
	charge_owner(stall->qp, (ssize_t)(sizeof(*held) + packet->length));
}

/* Whether the packet's stores could go behind those of a job that is being collected. */
static bool
may_join(const struct crag_stall *stall, const struct crag_packet *packet)
{
	return !stall->has_atomic && !stall->frame_count && stall->job_bytes < JOB_BYTES &&
	       !(packet->op.flags & CRAG_HAS_IETH);
}

/* Whether the packet is a request of a peer that the client has kept waiting for long. */
static bool
calls_for_nak(const struct crag_stall *stall, const struct crag_packet *packet)
{
	const struct crag_qp *qp = stall->qp;

	return stall->phase == WAITING && qp->worker->now - stall->since > PATIENCE_NS &&
	       crag_qp_reliable(qp) && !(packet->op.flags & CRAG_IS_RESPONSE) &&
	       crag_route_answered_by(&qp->route, packet);
}

bool
crag_stall_keeps_packet(struct crag_qp *qp, const struct crag_packet *packet,
			crag_packet_taker *take)
{
	struct crag_stall *stall = qp->stall;

	if (!stall && is_over_limit(qp)) {
		CRAG_COUNT(qp->worker, drop_memory_stalled);
		return true;
	}
	if (!stall)
		return false;
	if (stall->phase == COLLECTING && !stall->held_count && may_join(stall, packet)) {
		qp->worker->copier.deferring = true;
		return false;
	}
	if (!calls_for_nak(stall, packet)) {
		hold(stall, packet, take);
		return true;
	}
	CRAG_COUNT(qp->worker, drop_memory_stalled);
	stall->owes_nak = true;
	crag_qp_schedule(qp);
	return true;
}

bool
crag_stall_keeps_arrival(const struct crag_arrival *arrival)
{
	struct crag_stall *stall = arrival->qp->stall;

	if (!stall || stall->phase != COLLECTING)
		return false;
	stall->arrivals[stall->arrival_count++] = *arrival;
	return true;
}

/* The wheel leaves a stalled QP alone, so that it sees its held ACKs before its timeouts. */
static void
check_deadlines(struct crag_qp *qp)
{
	if (crag_qp_is_sending(qp))
		crag_recovery_timer(qp);
}

static void
end_if_empty(struct crag_qp *qp)
{
	if (qp->stall->phase == OPEN && !qp->stall->held_count) {
		part(qp);
		check_deadlines(qp);
	}
}

bool
crag_stall_settle(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	if (stall->phase == COLLECTING) {
		stall->phase = WAITING;
		stall->since = qp->worker->now;
		stall->sends_next = !stall->frame_count;
		crag_relays_start(&qp->worker->relays, &stall->job);
	}
	if (stall->phase == WAITING || stall->phase == SENDING)
		return false;
	stall->phase = OPEN;
	end_if_empty(qp);
	return true;
}

void
crag_stalls_poll(struct crag_worker *worker)
{
	struct crag_relay_jobs *finished = &worker->relays.finished;

	crag_relays_poll(&worker->relays);
	for (struct crag_relay_job *job; (job = TAILQ_FIRST(finished));) {
		struct crag_stall *stall = (struct crag_stall *)job;

		TAILQ_REMOVE(finished, job, link);
		stall->phase = SENDING;
		if (stall->qp)
			crag_qp_schedule(stall->qp);
		else
			free_stall(worker, stall);
	}
}

/* The buffers of a large send go to the NIC together. */
static unsigned int
chain_length(const struct crag_frame *frame)
{
	unsigned int length = 1;

	while (frame[length - 1].way & CRAG_WAY_MORE)
		length++;
	return length;
}

/* Returns whether all have gone. */
static bool
send_frames(struct crag_stall *stall, unsigned int limit)
{
	struct crag_worker *worker = stall->qp->worker;
	struct crag_burst *burst = &worker->burst;

	while (stall->frames_sent < stall->frame_count) {
		const struct crag_frame *parked = &stall->frames[stall->frames_sent];
		unsigned int length = chain_length(parked);

		if (burst->count >= limit || burst->count + length > burst->room)
			return false;
		for (stall->frames_sent += length; length; length--, parked++) {
			struct crag_frame *frame = &burst->frames[burst->count++];
			uint8_t *bytes = memcpy(frame->bytes, parked->bytes, parked->length);

			*frame = *parked;
			frame->bytes = bytes;
			if (frame->blame.fault == &stall->replay_fault) {
				frame->way = crag_blame_is_void(&frame->blame) ? CRAG_WAY_NONE
									       : frame->way;
				frame->blame.fault = NULL;
			}
			if (stall->qp->transport == CRAG_RAW)
				crag_raw_finish(worker, frame);
		}
	}
	return true;
}

/* The responder's first PSN that waits for the job. */
static uint32_t
first_undone(const struct crag_stall *stall)
{
	return stall->holds_responder ? stall->first_psn : stall->qp->resp.psn;
}

static bool
has_requests(const struct crag_stall *stall)
{
	for (unsigned int i = 0; i < stall->frame_count; i++)
		if (stall->frames[i].blame.fault == &stall->qp->req.fault)
			return true;
	return false;
}

/* The job's arrivals from PSN `flushed` on did not get their bytes. */
static void
publish_arrivals(struct crag_stall *stall, uint32_t flushed)
{
	for (unsigned int i = 0; i < stall->arrival_count; i++) {
		struct crag_arrival *arrival = &stall->arrivals[i];
		const struct crag_rq *rq = crag_responder_queue(stall->qp, arrival->srqn);

		if (!rq || (rq->cq && rq->cq != arrival->cq))
			continue;
		if (crag_before(arrival->psn, flushed))
			crag_arrival_publish(arrival);
		else
			crag_arrival_flush(arrival);
	}
	stall->arrival_count = 0;
}

/* Nothing that the job was to bring about is reported, or acknowledged; but what came before is. */
static void
undo_job(struct crag_stall *stall)
{
	struct crag_qp *qp = stall->qp;
	struct crag_responder *resp = &qp->resp;
	uint32_t undone = first_undone(stall);

	publish_arrivals(stall, undone);
	drop_frames(stall);
	if (!crag_before(resp->ack_psn, undone))
		resp->ack_psn = undone - 1;
	resp->owed = crag_qp_reliable(qp) && resp->established && !resp->fault.cause &&
				     resp->answer_next == resp->answer_count
			     ? CRAG_ACK_NO_CREDITS
			     : 0;
	resp->answer_next = resp->answer_count;
}

/* Returns whether frames are left. */
static bool
show_results(struct crag_stall *stall, unsigned int limit)
{
	struct crag_qp *qp = stall->qp;

	if (stall->job.cancelled) {
		undo_job(stall);
		qp->resp.fault.cause = 0;
		crag_qp_flush(qp);
	}
	if (!send_frames(stall, limit))
		return true;
	if (has_requests(stall))
		crag_recovery_postpone(qp, qp->worker->now - stall->since);
	if (stall->has_atomic)
		crag_answer_complete(qp, stall->job.before);
	publish_arrivals(stall, qp->resp.psn);
	drop_frames(stall);
	stall->has_atomic = stall->holds_responder = stall->owes_nak = false;
	stall->phase = SETTLING;
	crag_qp_touch(qp);
	return false;
}

/* The worker must not settle in the middle of a burst, so this ends where the arrivals are full. */
static void
replay(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;
	struct crag_worker *worker = qp->worker;

	for (unsigned int n = 0; n < CRAG_ARRIVALS && worker->arrival_count < CRAG_ARRIVALS; n++) {
		const struct held_packet *held = STAILQ_FIRST(&stall->held);

		if (!held || (stall->phase == COLLECTING && !may_join(stall, &held->packet)))
			break;
		worker->copier.deferring = stall->phase == COLLECTING;
		held->take(qp, &held->packet);
		if (worker->copier.deferring)
			take_accesses(qp);
		drop_first_packet(stall);
	}
	check_deadlines(qp);
	crag_qp_touch(qp);
	/* Completions and faults take effect before its next turn. */
	if (stall->phase == OPEN)
		stall->phase = SETTLING;
}

bool
crag_stall_takes_turn(struct crag_qp *qp, unsigned int limit, bool *more)
{
	struct crag_stall *stall = qp->stall;

	*more = false;
	if (!stall) {
		if (!is_over_limit(qp) || qp->state == IBV_QPS_ERR)
			return false;
		crag_qp_wake_at(qp, qp->worker->now + RETRY_NS);
	} else if (stall->phase == WAITING) {
		if (stall->owes_nak && !stall->job.cancelled)
			crag_answer_not_ready(qp, first_undone(stall), RNR_TIMER);
		stall->owes_nak = false;
	} else if (stall->phase == SENDING) {
		*more = show_results(stall, limit);
	} else if (stall->phase == OPEN) {
		stall->sends_next = !stall->sends_next;
		if (!stall->sends_next)
			return false;
		replay(qp);
	}
	return true;
}

bool
crag_stall_cancel(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;

	while (stall->held_count)
		drop_first_packet(stall);
	if (stall->phase == OPEN) {
		part(qp);
		return false;
	}
	stall->job.cancelled = true;
	if (stall->phase == WAITING)
		crag_relays_cancel(&qp->worker->relays, &stall->job);
	return true;
}

void
crag_stall_abandon(struct crag_qp *qp)
{
	if (crag_stall_cancel(qp)) {
		undo_job(qp->stall);
		part(qp);
	}
}
