/* SPDX-License-Identifier: BSD-3-Clause */
#include "load.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "daemon/base/log.h"
#include "daemon/base/loop.h"
#include "host.h"

#define POLL_BATCH 64
/* How long after its time a run may take to drain. */
#define PATIENCE_NS 60000000000ull

struct stream {
	struct perf_flow *flow;
	uint32_t batch;
	uint32_t in_flight;
	uint32_t next_qp;
	uint64_t messages;
};

struct load {
	struct perf_task task;
	struct stream main, bulk;
	struct perf_totals *totals;
	const _Atomic bool *stop;
	_Atomic bool peer_done;
	_Atomic bool failed;
	bool leads;
	bool ping_pong;
	bool my_turn;
	uint64_t duration;
	uint64_t began; /* by the rounds' clock, which is not the one that times the load */
	uint64_t began_ns, began_cycles;
	uint64_t over_at; /* 0 until then */
	uint64_t asked;	  /* when the ping left, in cycles */
	uint32_t awaited_qp;
};

/*
 * Makes a slot's first byte right only once the latest message for it has arrived. Several QPs
 * promise no order between their messages, so they all carry the same.
 */
static void
stamp(struct perf_flow *flow, struct perf_qp *qp, uint32_t count)
{
	uint8_t *marked = flow->op == PERF_READ ? flow->incoming : flow->outgoing;
	uint8_t mask = flow->op == PERF_READ ? 0 : UINT8_MAX, value = qp->stamp;
	uint32_t slot = qp->send_slot, slots = flow->slots;
	size_t size = flow->size;

	while (count--) {
		flow->stamps[slot] = value;
		marked[slot * size] = value & mask;
		if (++slot < slots)
			continue;
		slot = 0;
		if (flow->qps.count == 1)
			value = value % UINT8_MAX + 1;
	}
	qp->send_slot = slot;
	qp->stamp = value;
}

/* Posts a batch on the next QP, if there is room. Only its last request is signalled. */
static bool
post_batch(struct load *load, struct stream *stream)
{
	struct perf_flow *flow = stream->flow;
	struct perf_qp *qp = &flow->qps.each[stream->next_qp];
	uint32_t count = stream->batch;

	if (stream->in_flight + count > flow->depth || qp->in_flight + count > flow->qp_depth)
		return false;

	struct ibv_send_wr *first = &flow->sends[qp->send_slot], *last = first + count - 1, *bad;

	stamp(flow, qp, count);
	last->next = NULL;
	last->wr_id = stream->next_qp;
	last->send_flags = flow->flags | IBV_SEND_SIGNALED;

	int err = ibv_post_send(qp->qp, first, &bad);

	last->next = last + 1;
	last->send_flags = flow->flags;
	if (err) {
		crag_log("cannot post a request: %s", strerror(err));
		load->failed = true;
		return false;
	}
	qp->in_flight += count;
	stream->in_flight += count;
	if (++stream->next_qp == flow->qps.count)
		stream->next_qp = 0;
	return true;
}

/* The other end's move in the ping-pong has arrived. */
static void
take_turn(struct load *load)
{
	load->my_turn = true;
	if (load->leads)
		perf_histogram_add(&load->totals->round_trips, rte_rdtsc() - load->asked);
}

static void
move(struct load *load)
{
	if (load->leads && load->bulk.flow) {
		int packets = perf_host_unacknowledged(load->bulk.flow->qps.each[0].qp->qp_num);

		load->totals->bulk_samples += packets >= 0;
		load->totals->bulk_packets += packets >= 0 ? packets : 0;
	}
	if (load->leads)
		load->asked = rte_rdtsc();
	load->my_turn = !post_batch(load, &load->main);
}

static int
poll_completions(struct load *load, struct stream *stream)
{
	struct perf_flow *flow = stream->flow;
	struct ibv_wc wcs[POLL_BATCH];
	int count = ibv_poll_cq(flow->cq, POLL_BATCH, wcs);
	bool takes_turns = load->ping_pong && stream == &load->main;
	uint32_t received = 0;

	for (int i = 0; i < count; i++) {
		const struct ibv_wc *wc = &wcs[i];

		if (wc->status || (wc->opcode == IBV_WC_RECV && wc->byte_len != flow->size)) {
			if (!perf_host_stopping())
				crag_log("a request on QP %u failed: %s", wc->qp_num,
					 wc->status ? ibv_wc_status_str(wc->status)
						    : "wrong length");
			load->failed = true;
			return 0;
		}
		if (wc->opcode != IBV_WC_RECV) {
			flow->qps.each[wc->wr_id].in_flight -= stream->batch;
			stream->in_flight -= stream->batch;
			stream->messages += stream->batch;
			if (takes_turns && flow->op == PERF_READ)
				take_turn(load);
		} else if (i + 1 < count && wc[1].opcode == IBV_WC_RECV &&
			   wc[1].wr_id == wc->wr_id) {
			received++;
		} else {
			if (takes_turns)
				take_turn(load);
			if (!perf_flow_post_receives(flow, wc->wr_id, received + 1))
				load->failed = true;
			received = 0;
		}
	}
	return count;
}

/* As ib_write_lat does, this watches the last byte of the message that is due. */
static void
poll_memory(struct load *load)
{
	struct perf_flow *flow = load->main.flow;
	struct perf_qp *qp = &flow->qps.each[load->awaited_qp];
	uint8_t *last = flow->incoming + perf_slot_offset(flow, qp->receive_slot + 1) - 1;

	if (!__atomic_load_n(last, __ATOMIC_ACQUIRE))
		return;
	*last = 0;
	qp->receive_slot = (qp->receive_slot + 1) % flow->slots;
	load->awaited_qp = (load->awaited_qp + 1) % flow->qps.count;
	take_turn(load);
}

/* Read before the poll, so that the last poll sees all that the leader has completed. */
static bool
is_over(struct load *load, uint64_t now)
{
	if (!load->began) {
		load->began = now;
		load->began_ns = crag_clock_ns(CLOCK_MONOTONIC);
		load->began_cycles = rte_rdtsc();
		return false;
	}
	if (!load->over_at &&
	    (load->leads ? now - load->began >= load->duration || *load->stop : load->peer_done))
		load->over_at = now;
	if (load->over_at && now - load->over_at > PATIENCE_NS) {
		crag_log("the traffic has stalled: see crag stats at both ends");
		load->failed = true;
	}
	return load->over_at;
}

static bool
run_round(struct perf_task *task, uint64_t now)
{
	struct load *load = CRAG_CONTAINER(task, struct load, task);
	bool over = is_over(load, now);
	int polled = poll_completions(load, &load->main);

	/* A round may bring more than one poll takes. */
	for (uint32_t taken = POLL_BATCH; polled == POLL_BATCH && taken < load->main.flow->depth;
	     taken += POLL_BATCH)
		polled = poll_completions(load, &load->main);
	if (load->bulk.flow) {
		poll_completions(load, &load->bulk);
		while (!over && post_batch(load, &load->bulk))
			;
	}
	if (load->ping_pong && load->main.flow->op == PERF_WRITE && !load->my_turn)
		poll_memory(load);
	if (!load->ping_pong) {
		while (load->leads && !over && post_batch(load, &load->main))
			;
	} else if (load->my_turn && !over) {
		move(load);
	}
	if (!load->failed && (!over || polled || load->main.in_flight || load->bulk.in_flight ||
			      load->my_turn != load->leads))
		return true;
	load->totals->cycles = rte_rdtsc() - load->began_cycles;
	load->totals->ns = crag_clock_ns(CLOCK_MONOTONIC) - load->began_ns;
	return false;
}

/* The leader says when it has done, and the other end answers once it has too. */
static bool
await_end(struct load *load, const struct perf_peer *peer)
{
	struct pollfd either[] = {{load->task.ended, POLLIN, 0}, {peer->fd, POLLIN, 0}};
	eventfd_t count;
	char token = 0;

	TEMP_FAILURE_RETRY(poll(either, RTE_DIM(either), -1));
	if (!either[0].revents && !load->leads && perf_peer_receive(peer, &token, 1)) {
		load->peer_done = true;
	} else if (!either[0].revents) {
		if (!perf_host_stopping())
			crag_log("the other end has disconnected: see its output for the reason");
		load->failed = true;
	}
	TEMP_FAILURE_RETRY(eventfd_read(load->task.ended, &count));
	return !load->failed &&
	       (load->leads ? perf_peer_meet(peer) : perf_peer_send(peer, &token, 1));
}

bool
perf_load(struct perf_end *end, const struct perf_phase *phase, struct perf_totals *totals)
{
	bool leads = end->peer.leads;
	struct load load = {
		.task = {run_round, eventfd(0, EFD_CLOEXEC)},
		.main = {.flow = &end->flow, .batch = phase->ping_pong ? 1 : end->flow.batch},
		.bulk = {.flow = leads && end->test.bulk ? &end->bulk : NULL,
			 .batch = end->bulk.batch},
		.totals = totals,
		.stop = phase->stop,
		.leads = leads,
		.ping_pong = phase->ping_pong,
		.my_turn = leads,
		.duration = phase->seconds > 0 ? (uint64_t)(phase->seconds * 1e9) : UINT64_MAX,
	};

	if (load.task.ended < 0)
		return perf_failed("create an eventfd");
	memset(totals, 0, sizeof(*totals));

	bool ok = perf_peer_meet(&end->peer) && perf_host_start(&load.task, leads) &&
		  await_end(&load, &end->peer);

	close(load.task.ended);
	totals->messages = load.main.messages;
	totals->bulk_messages = load.bulk.messages;
	return ok;
}
