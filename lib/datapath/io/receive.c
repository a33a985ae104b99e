/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving half of a round: from the port, from other engines, and from this device's QPs. */
#include <rte_ethdev.h>

#include "datapath/engine/private.h"
#include "datapath/io/pressure.h"
#include "roce/core/prefetch.h"

enum source {
	FROM_WIRE,
	FROM_SELF,
	FROM_ENGINE,
};

enum outcome {
	USED,  /* free it once the worker has settled */
	GONE,  /* it is someone else's now */
	STUCK, /* its engine's inbox is full */
};

void
crag_engine_share(struct crag_engine *engine, unsigned int other, struct rte_mbuf *frame)
{
	rte_mbuf_refcnt_update(frame, 1);
	if (rte_ring_enqueue(engine->all->engine[other]->inbox, frame)) {
		rte_mbuf_refcnt_update(frame, -1);
		CRAG_COUNT(&engine->worker, drop_hand_over_full);
	}
	crag_engine_wake(engine->all, other);
}

static void
share_multicast(struct crag_engine *engine, struct rte_mbuf *frame)
{
	for (unsigned int i = 0; i < engine->all->count; i++)
		if (i != engine->index)
			crag_engine_share(engine, i, frame);
}

/* A frame that is not RoCE goes to the flows, and from the wire then to the kernel. */
static enum outcome
take_other(struct crag_engine *engine, struct rte_mbuf *frame, enum source source)
{
	bool steered = engine->worker.shared->flows;

	if ((steered && crag_engine_steer(engine, frame, source != FROM_ENGINE)) ||
	    source != FROM_WIRE)
		return USED;
	if (steered)
		rte_mbuf_refcnt_update(frame, 1);
	crag_engine_to_kernel(engine, frame);
	return steered ? USED : GONE;
}

static inline enum outcome
take(struct crag_engine *engine, struct rte_mbuf *frame, enum source source)
{
	struct crag_worker *worker = &engine->worker;
	enum crag_parse kind = CRAG_PARSE_MALFORMED;
	struct crag_packet packet;

	/* A buffer holds the largest frame, so one in several pieces is too long. */
	if (frame->nb_segs == 1)
		kind = crag_packet_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len,
					 &packet);
	if (kind == CRAG_PARSE_OTHER)
		return take_other(engine, frame, source);
	if (source == FROM_WIRE) {
		CRAG_COUNT(worker, rx_packets);
		CRAG_COUNT_N(worker, rx_bytes, frame->pkt_len);
	}
	if (kind == CRAG_PARSE_MALFORMED) {
		CRAG_COUNT(worker, drop_malformed);
		return USED;
	}
	if (unlikely(packet.qpn == CRAG_MAD_QPN)) {
		crag_engine_take_mad(engine, &packet);
		return USED;
	}
	if (packet.qpn == CRAG_QPN_MULTICAST && source != FROM_ENGINE)
		share_multicast(engine, frame);

	struct crag_worker *owner = crag_worker_receive(worker, &packet);

	if (!owner)
		return USED;
	if (!rte_ring_enqueue(engine->all->engine[owner->index]->inbox, frame)) {
		CRAG_COUNT(worker, handed_over_packets);
		crag_engine_wake(engine->all, owner->index);
		return GONE;
	}
	if (source == FROM_SELF)
		return STUCK;
	CRAG_COUNT(worker, drop_hand_over_full);
	return USED;
}

/* Returns how many frames it has dealt with: all, unless they are from this device's own QPs. */
static unsigned int
take_all(struct crag_engine *engine, struct rte_mbuf **frames, unsigned int count,
	 enum source source)
{
	struct rte_mbuf *used[CRAG_BACKLOG_SIZE];
	unsigned int i, used_count = 0;

	if (unlikely(engine->recorder) && source == FROM_WIRE)
		crag_recorder_take(engine->recorder, frames, count, CRAG_CAPTURE_IN);
	for (i = 0; unlikely(engine->worker.crowded) && i < count; i++)
		crag_worker_expect(&engine->worker, rte_pktmbuf_mtod(frames[i], uint8_t *));
	for (i = 0; i < count; i++) {
		if (i + 1 < count)
			rte_prefetch0(rte_pktmbuf_mtod(frames[i + 1], void *));

		enum outcome outcome = take(engine, frames[i], source);

		if (outcome == STUCK)
			break;
		if (outcome == USED)
			used[used_count++] = frames[i];
	}
	if (used_count) {
		crag_worker_settle(&engine->worker);
		rte_pktmbuf_free_bulk(used, used_count);
	}
	return i;
}

static enum crag_pressure
gauge(const struct crag_engine *engine, enum source source)
{
	if (source == FROM_WIRE)
		return crag_port_pressure(engine->all->config.port, engine->index,
					  engine->long_bursts);
	return rte_ring_count(engine->inbox) > CRAG_INBOX_SIZE / 2 ? CRAG_PRESSURE_HIGH
								   : CRAG_PRESSURE_NONE;
}

/* The senders of a burst that has a long queue behind it are told to slow down. */
static inline unsigned int
take_queued(struct crag_engine *engine, struct rte_mbuf **frames, unsigned int count,
	    enum source source)
{
	enum crag_pressure pressure =
		count < CRAG_LONG_BURST ? CRAG_PRESSURE_NONE : gauge(engine, source);

	if (unlikely(pressure))
		crag_worker_set_pressure(&engine->worker, pressure);
	count = take_all(engine, frames, count, source);
	if (unlikely(pressure))
		crag_worker_set_pressure(&engine->worker, CRAG_PRESSURE_NONE);
	return count;
}

bool
crag_engine_receive(struct crag_engine *engine)
{
	struct rte_mbuf *frames[CRAG_BURST];
	unsigned int count, taken = 0;

	if (engine->has_queue && (count = rte_eth_rx_burst(engine->all->config.port->id,
							   engine->index, frames, CRAG_BURST)))
		taken += take_queued(engine, frames, count, FROM_WIRE);
	engine->long_bursts = taken < CRAG_LONG_BURST ? 0 : engine->long_bursts + 1;
	if (engine->all->count > 1 &&
	    (count = rte_ring_sc_dequeue_burst(engine->inbox, (void **)frames, CRAG_BURST, NULL)))
		taken += take_queued(engine, frames, count, FROM_ENGINE);
	if (engine->to_self.count) {
		count = take_all(engine, engine->to_self.frames, engine->to_self.count, FROM_SELF);
		crag_backlog_consume(&engine->to_self, count);
		taken += count;
	}
	return taken;
}
