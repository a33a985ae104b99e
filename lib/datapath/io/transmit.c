/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending half of a round: buffers for the worker's burst, and its frames on their way. */
#include "datapath/io/private.h"
#include "port/frames.h"

/*
 * A port that takes nothing for this long is dead. What is meant for it is then dropped, so that it
 * holds up neither the QPs' timeouts nor those QPs that talk within the device.
 */
#define STALL_NS 50000000

static bool
flush_to_wire(struct crag_io *io)
{
	const struct crag_port *port = io->device->port;
	struct crag_backlog *backlog = &io->to_wire;
	unsigned int sent;

	if (io->has_queue) {
		sent = crag_port_transmit(port, io->index, backlog->frames, backlog->count);
	} else {
		unsigned int carrier = io->index % port->queues;

		sent = rte_ring_enqueue_burst(io->device->io[carrier]->outbox,
					      (void **)backlog->frames, backlog->count, NULL);
		crag_io_wake(io->device, carrier);
	}
	crag_backlog_consume(backlog, sent);
	if (sent) {
		io->stalled_since = 0;
	} else if (!io->stalled_since) {
		io->stalled_since = io->worker.now;
	} else if (io->worker.now - io->stalled_since > STALL_NS) {
		CRAG_COUNT_N(&io->worker, drop_tx_stalled, backlog->count);
		rte_pktmbuf_free_bulk(backlog->frames, backlog->count);
		backlog->count = 0;
	}
	return sent;
}

static void
hold(struct crag_io *io, struct crag_backlog *backlog, struct rte_mbuf *frame)
{
	if (backlog->count < CRAG_BACKLOG_SIZE) {
		backlog->frames[backlog->count++] = frame;
	} else {
		CRAG_COUNT(&io->worker, drop_tx_stalled);
		rte_pktmbuf_free(frame);
	}
}

static void
post(struct crag_io *io, struct rte_mbuf *buffer, const struct crag_frame *frame)
{
	const struct crag_port *port = io->device->port;
	struct crag_worker *worker = &io->worker;

	buffer->pkt_len = buffer->data_len = frame->length;
	if (unlikely(frame->egress & CRAG_EGRESS_OFFLOAD)) {
		buffer = crag_io_offload(io, buffer, frame);
		if (buffer)
			hold(io, &io->to_wire, buffer);
		return;
	}
	if (frame->egress & CRAG_EGRESS_LOCAL) {
		struct rte_mbuf *own =
			frame->egress == CRAG_EGRESS_LOCAL
				? buffer
				: rte_pktmbuf_copy(buffer, port->pool, 0, frame->length);

		CRAG_COUNT(worker, local_packets);
		if (own)
			hold(io, &io->to_self, own);
		else
			CRAG_COUNT(worker, drop_tx_stalled);
	}
	if (frame->egress & CRAG_EGRESS_WIRE) {
		CRAG_COUNT(worker, tx_packets);
		CRAG_COUNT_N(worker, tx_bytes, frame->length);
		hold(io, &io->to_wire, buffer);
	}
	if (frame->egress == CRAG_EGRESS_NONE)
		rte_pktmbuf_free(buffer);
}

/* Posts the burst's frames as long as they are only for the wire. Returns how many that was. */
static unsigned int
post_plain(struct crag_io *io, unsigned int count)
{
	struct crag_backlog *backlog = &io->to_wire;
	struct rte_mbuf **waiting = backlog->frames + backlog->count;
	const struct crag_frame *frames = io->worker.burst.frames;
	unsigned int i, bytes = 0;

	count = RTE_MIN(count, CRAG_BACKLOG_SIZE - backlog->count);
	for (i = 0; i < count && frames[i].egress == CRAG_EGRESS_WIRE; i++) {
		struct rte_mbuf *buffer = waiting[i] = io->tx_buffers[i];

		bytes += buffer->pkt_len = buffer->data_len = frames[i].length;
	}
	backlog->count += i;
	CRAG_COUNT_N(&io->worker, tx_packets, i);
	CRAG_COUNT_N(&io->worker, tx_bytes, bytes);
	return i;
}

/* Gives new buffers to the first `used` frames of the burst, or to all if the pool was empty. */
static void
refill(struct crag_io *io, unsigned int used)
{
	struct rte_mempool *pool = io->device->port->pool;

	if (!io->has_buffers)
		used = CRAG_BURST;
	if (rte_pktmbuf_alloc_bulk(pool, io->tx_buffers, used)) {
		rte_pktmbuf_free_bulk(io->tx_buffers + used, CRAG_BURST - used);
		io->has_buffers = false;
		return;
	}
	for (unsigned int i = 0; i < used; i++)
		io->worker.burst.frames[i].bytes = rte_pktmbuf_mtod(io->tx_buffers[i], uint8_t *);
	io->has_buffers = true;
}

/* Shows a capture what this round has added to the backlogs. */
static void
record(struct crag_io *io, unsigned int old_to_wire, unsigned int old_to_self)
{
	/* Without a queue, its frames are recorded by the engine that sends them. */
	if (io->has_queue)
		crag_recorder_take(io->recorder, io->to_wire.frames + old_to_wire,
				   io->to_wire.count - old_to_wire, CRAG_CAPTURE_OUT);
	crag_recorder_take(io->recorder, io->to_self.frames + old_to_self,
			   io->to_self.count - old_to_self, CRAG_CAPTURE_LOCAL);
}

bool
crag_io_transmit(struct crag_io *io)
{
	struct crag_burst *burst = &io->worker.burst;
	struct crag_backlog *to_wire = &io->to_wire;
	bool worked = to_wire->count && flush_to_wire(io);
	unsigned int old_to_wire = to_wire->count, old_to_self = io->to_self.count;

	if (to_wire->count || io->to_self.count)
		burst->room = 0;
	if (!to_wire->count && io->has_queue)
		to_wire->count = rte_ring_sc_dequeue_burst(io->outbox, (void **)to_wire->frames,
							   CRAG_BURST, NULL);
	crag_worker_transmit(&io->worker);

	unsigned int built = burst->count;

	for (unsigned int i = post_plain(io, built); i < built; i++)
		post(io, io->tx_buffers[i], &burst->frames[i]);
	if (unlikely(io->recorder))
		record(io, old_to_wire, old_to_self);
	if (to_wire->count)
		worked |= flush_to_wire(io);
	worked |= built || (burst->room && io->worker.runnable);
	if (built || !io->has_buffers)
		refill(io, built);
	burst->count = 0;
	burst->room = io->has_buffers ? CRAG_BURST : 0;
	return worked;
}
