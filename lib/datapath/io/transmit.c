/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending half of a round: buffers for the worker's burst, and its frames on their way. */
#include <rte_ethdev.h>

#include "datapath/engine/private.h"

/*
 * A port that takes nothing for this long is dead. What is meant for it is then dropped, so that it
 * holds up neither the QPs' timeouts nor those QPs that talk within the device.
 */
#define STALL_NS 50000000

static bool
flush_to_wire(struct crag_engine *engine)
{
	const struct crag_port *port = engine->all->config.port;
	struct crag_backlog *backlog = &engine->to_wire;
	unsigned int sent;

	if (engine->has_queue) {
		sent = rte_eth_tx_burst(port->id, engine->index, backlog->frames, backlog->count);
	} else {
		unsigned int carrier = engine->index % port->queues;

		sent = rte_ring_enqueue_burst(engine->all->engine[carrier]->outbox,
					      (void **)backlog->frames, backlog->count, NULL);
		crag_engine_wake(engine->all, carrier);
	}
	crag_backlog_consume(backlog, sent);
	if (sent) {
		engine->stalled_since = 0;
	} else if (!engine->stalled_since) {
		engine->stalled_since = engine->worker.now;
	} else if (engine->worker.now - engine->stalled_since > STALL_NS) {
		CRAG_COUNT_N(&engine->worker, drop_tx_stalled, backlog->count);
		rte_pktmbuf_free_bulk(backlog->frames, backlog->count);
		backlog->count = 0;
	}
	return sent;
}

static void
hold(struct crag_engine *engine, struct crag_backlog *backlog, struct rte_mbuf *frame)
{
	if (backlog->count < CRAG_BACKLOG_SIZE) {
		backlog->frames[backlog->count++] = frame;
	} else {
		CRAG_COUNT(&engine->worker, drop_tx_stalled);
		rte_pktmbuf_free(frame);
	}
}

static void
leave_checksum_to_nic(struct rte_mbuf *buffer, const struct crag_frame *frame)
{
	crag_put16(frame->bytes + frame->l3 + 10, 0);
	buffer->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
	buffer->l2_len = frame->l3;
	buffer->l3_len = CRAG_IPV4_LEN;
}

static void
post(struct crag_engine *engine, struct rte_mbuf *buffer, const struct crag_frame *frame)
{
	const struct crag_port *port = engine->all->config.port;
	struct crag_worker *worker = &engine->worker;

	buffer->pkt_len = buffer->data_len = frame->length;
	if (unlikely(frame->way & CRAG_WAY_OFFLOAD)) {
		buffer = crag_engine_offload(engine, buffer, frame);
		if (buffer)
			hold(engine, &engine->to_wire, buffer);
		return;
	}
	if (frame->way & CRAG_WAY_LOCAL) {
		struct rte_mbuf *own =
			frame->way == CRAG_WAY_LOCAL
				? buffer
				: rte_pktmbuf_copy(buffer, port->pool, 0, frame->length);

		CRAG_COUNT(worker, local_packets);
		if (own)
			hold(engine, &engine->to_self, own);
		else
			CRAG_COUNT(worker, drop_tx_stalled);
	}
	if (frame->way & CRAG_WAY_WIRE) {
		if (port->ipv4_checksum && frame->network == CRAG_NET_IPV4)
			leave_checksum_to_nic(buffer, frame);
		CRAG_COUNT(worker, tx_packets);
		CRAG_COUNT_N(worker, tx_bytes, frame->length);
		hold(engine, &engine->to_wire, buffer);
	}
	if (frame->way == CRAG_WAY_NONE)
		rte_pktmbuf_free(buffer);
}

/* Posts the burst's frames as long as they are only for the wire. Returns how many that was. */
static unsigned int
post_plain(struct crag_engine *engine, unsigned int count)
{
	struct crag_backlog *backlog = &engine->to_wire;
	struct rte_mbuf **waiting = backlog->frames + backlog->count;
	const struct crag_frame *frames = engine->worker.burst.frames;
	bool offload = engine->all->config.port->ipv4_checksum;
	unsigned int i, bytes = 0;

	count = RTE_MIN(count, CRAG_BACKLOG_SIZE - backlog->count);
	for (i = 0; i < count && frames[i].way == CRAG_WAY_WIRE; i++) {
		struct rte_mbuf *buffer = waiting[i] = engine->blanks[i];

		bytes += buffer->pkt_len = buffer->data_len = frames[i].length;
		if (offload && frames[i].network == CRAG_NET_IPV4)
			leave_checksum_to_nic(buffer, &frames[i]);
	}
	backlog->count += i;
	CRAG_COUNT_N(&engine->worker, tx_packets, i);
	CRAG_COUNT_N(&engine->worker, tx_bytes, bytes);
	return i;
}

/* Gives new buffers to the first `used` frames of the burst, or to all if the pool was empty. */
static void
refill(struct crag_engine *engine, unsigned int used)
{
	struct rte_mempool *pool = engine->all->config.port->pool;

	if (!engine->stocked)
		used = CRAG_BURST;
	if (rte_pktmbuf_alloc_bulk(pool, engine->blanks, used)) {
		rte_pktmbuf_free_bulk(engine->blanks + used, CRAG_BURST - used);
		engine->stocked = false;
		return;
	}
	for (unsigned int i = 0; i < used; i++)
		engine->worker.burst.frames[i].bytes =
			rte_pktmbuf_mtod(engine->blanks[i], uint8_t *);
	engine->stocked = true;
}

/* Shows a capture what this round has added to the backlogs. */
static void
record(struct crag_engine *engine, unsigned int old_to_wire, unsigned int old_to_self)
{
	/* Without a queue, its frames are recorded by the engine that sends them. */
	if (engine->has_queue)
		crag_recorder_take(engine->recorder, engine->to_wire.frames + old_to_wire,
				   engine->to_wire.count - old_to_wire, CRAG_CAPTURE_OUT);
	crag_recorder_take(engine->recorder, engine->to_self.frames + old_to_self,
			   engine->to_self.count - old_to_self, CRAG_CAPTURE_LOCAL);
}

bool
crag_engine_transmit(struct crag_engine *engine)
{
	struct crag_burst *burst = &engine->worker.burst;
	struct crag_backlog *to_wire = &engine->to_wire;
	bool worked = to_wire->count && flush_to_wire(engine);
	unsigned int old_to_wire = to_wire->count, old_to_self = engine->to_self.count;

	if (to_wire->count || engine->to_self.count)
		burst->room = 0;
	if (!to_wire->count && engine->has_queue)
		to_wire->count = rte_ring_sc_dequeue_burst(engine->outbox, (void **)to_wire->frames,
							   CRAG_BURST, NULL);
	crag_worker_transmit(&engine->worker);

	unsigned int built = burst->count;

	for (unsigned int i = post_plain(engine, built); i < built; i++)
		post(engine, engine->blanks[i], &burst->frames[i]);
	if (unlikely(engine->recorder))
		record(engine, old_to_wire, old_to_self);
	if (to_wire->count)
		worked |= flush_to_wire(engine);
	worked |= built || (burst->room && engine->worker.runnable);
	if (built || !engine->stocked)
		refill(engine, built);
	burst->count = 0;
	burst->room = engine->stocked ? CRAG_BURST : 0;
	return worked;
}
