/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receiving half of a round. A frame comes from the port, another engine or a QP of this
 * device. It is classified once, and goes to RoCE, to QP 1, or to raw packet QPs and the kernel.
 */
#include "datapath/io/pressure.h"
#include "datapath/io/private.h"
#include "datapath/raw/raw.h"
#include "port/frames.h"
#include "roce/core/prefetch.h"

enum source {
	FROM_WIRE,
	FROM_SELF,
	FROM_ENGINE,
};

enum outcome {
	USED,  /* free it once the worker has settled */
	GONE,  /* another thread owns it now */
	STUCK, /* its engine's inbox is full */
};

static void
keep_buffer(void *frame)
{
	rte_mbuf_refcnt_update(frame, 1);
}

static void
release_buffer(void *frame)
{
	rte_pktmbuf_free(frame);
}

const struct crag_buffer_ops crag_io_buffers = {keep_buffer, release_buffer};

/* Gives another engine a reference of its own to the frame. */
static void
share(struct crag_io *io, unsigned int other, struct rte_mbuf *frame)
{
	rte_mbuf_refcnt_update(frame, 1);
	if (rte_ring_enqueue(io->device->io[other]->inbox, frame)) {
		rte_mbuf_refcnt_update(frame, -1);
		CRAG_COUNT(&io->worker, drop_hand_over_full);
	}
	crag_io_wake(io->device, other);
}

static void
share_multicast(struct crag_io *io, struct rte_mbuf *frame)
{
	for (unsigned int i = 0; i < io->device->count; i++)
		if (i != io->index)
			share(io, i, frame);
}

static bool
checked_by_nic(const struct rte_mbuf *frame)
{
	uint64_t network = frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK;

	return (frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
	       (network == RTE_MBUF_F_RX_IP_CKSUM_GOOD || RTE_ETH_IS_IPV6_HDR(frame->packet_type));
}

/* Shows the frame to the flows of raw packet QPs. Returns whether one has trapped it. */
static bool
steer(struct crag_io *io, struct rte_mbuf *frame, enum source source)
{
	struct crag_steering steering =
		crag_raw_receive(&io->worker, rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len,
				 checked_by_nic(frame));

	/* The first engine to see the frame shares it with those whose QPs want it. */
	for (uint32_t left = source == FROM_ENGINE ? 0 : steering.workers; left; left &= left - 1)
		share(io, __builtin_ctz(left), frame);
	return steering.trapped;
}

/* A frame that is not RoCE goes to the flows, and from the wire then to the kernel. */
static enum outcome
take_other(struct crag_io *io, struct rte_mbuf *frame, enum source source)
{
	bool steered = io->worker.shared->flows;

	if ((steered && steer(io, frame, source)) || source != FROM_WIRE)
		return USED;
	if (steered)
		rte_mbuf_refcnt_update(frame, 1);
	crag_io_to_kernel(io, frame);
	return steered ? USED : GONE;
}

static inline enum crag_parse
parse(struct rte_mbuf *frame, struct crag_packet *packet)
{
	/* Some NICs fill only part of a buffer. A frame that cannot be joined in one is too long.
	 */
	if (unlikely(frame->nb_segs != 1) && rte_pktmbuf_linearize(frame))
		return CRAG_PARSE_MALFORMED;
	return crag_packet_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, packet);
}

static inline enum outcome
take(struct crag_io *io, struct rte_mbuf *frame, enum source source, enum crag_parse kind,
     struct crag_packet *packet)
{
	struct crag_worker *worker = &io->worker;

	if (kind == CRAG_PARSE_OTHER)
		return take_other(io, frame, source);
	if (source == FROM_WIRE) {
		CRAG_COUNT(worker, rx_packets);
		CRAG_COUNT_N(worker, rx_bytes, frame->pkt_len);
	}
	if (kind == CRAG_PARSE_MALFORMED) {
		CRAG_COUNT(worker, drop_malformed);
		return USED;
	}
	if (unlikely(packet->qpn == CRAG_MAD_QPN) &&
	    !crag_offer_get(packet, &(struct crag_offer){0})) {
		crag_io_take_mad(io, packet);
		return USED;
	}
	if (packet->qpn == CRAG_QPN_MULTICAST && source != FROM_ENGINE)
		share_multicast(io, frame);
	packet->buffer = frame;
	packet->handed_over = source == FROM_ENGINE;

	struct crag_worker *owner = crag_worker_receive(worker, packet);

	if (!owner)
		return USED;
	if (!rte_ring_enqueue(io->device->io[owner->index]->inbox, frame)) {
		CRAG_COUNT(worker, handed_over_packets);
		crag_io_wake(io->device, owner->index);
		return GONE;
	}
	if (source == FROM_SELF)
		return STUCK;
	CRAG_COUNT(worker, drop_hand_over_full);
	return USED;
}

/* Begins a train with the first frame's packet, and returns how many frames belong to it. */
static inline unsigned int
find_train(struct crag_train *train, struct rte_mbuf **frames, unsigned int count)
{
	size_t l3 = train->packet.l3 - rte_pktmbuf_mtod(frames[0], uint8_t *);
	unsigned int n = 1;

	crag_train_begin(train);
	while (n < count && frames[n]->data_len == frames[0]->data_len && frames[n]->nb_segs == 1 &&
	       crag_train_extend(train, rte_pktmbuf_mtod_offset(frames[n], uint8_t *, l3)))
		n++;
	return n;
}

/* Returns how many of the train's frames the worker has used. */
static inline unsigned int
take_train(struct crag_io *io, struct crag_train *train, uint32_t frame_length, enum source source)
{
	train->packet.handed_over = source == FROM_ENGINE;
	crag_worker_receive_train(&io->worker, train);
	if (source == FROM_WIRE) {
		CRAG_COUNT_N(&io->worker, rx_packets, train->taken);
		CRAG_COUNT_N(&io->worker, rx_bytes, train->taken * frame_length);
	}
	return train->taken;
}

/* Returns how many frames it has dealt with: all, unless they are from this device's own QPs. */
static unsigned int
take_all(struct crag_io *io, struct rte_mbuf **frames, unsigned int count, enum source source)
{
	struct rte_mbuf *used[CRAG_BACKLOG_SIZE];
	unsigned int i, used_count = 0;
	bool cold = count > 1 && crag_frames_are_cold(&io->cold, frames[count / 2]);
	/* No train begins before this frame. Cold frames are fetched and taken one by one. */
	unsigned int searched = cold ? count : 0;

	if (unlikely(io->recorder) && source == FROM_WIRE)
		crag_recorder_take(io->recorder, frames, count, CRAG_CAPTURE_IN);
	for (i = 0; unlikely(io->worker.prefetching) && i < count; i++)
		crag_prefetch_frame_qp(&io->worker, rte_pktmbuf_mtod(frames[i], uint8_t *));
	for (i = 0; i < count;) {
		struct crag_train train;

		if (i + 1 < count)
			crag_frame_prefetch(frames[i + 1], cold);

		enum crag_parse kind = parse(frames[i], &train.packet);

		if (i >= searched && i + 1 < count && kind == CRAG_PARSE_ROCE) {
			searched = i + find_train(&train, frames + i, count - i);
			if (train.count > 1 && take_train(io, &train, frames[i]->pkt_len, source)) {
				for (unsigned int n = 0; n < train.taken; n++)
					used[used_count++] = frames[i++];
				continue;
			}
		}

		enum outcome outcome = take(io, frames[i], source, kind, &train.packet);

		if (outcome == STUCK)
			break;
		if (outcome == USED)
			used[used_count++] = frames[i];
		i++;
	}
	if (used_count) {
		crag_worker_settle(&io->worker);
		rte_pktmbuf_free_bulk(used, used_count);
	}
	return i;
}

static enum crag_pressure
measure_pressure(const struct crag_io *io, enum source source)
{
	if (source == FROM_WIRE)
		return crag_port_pressure(io->device->port, io->index, io->long_bursts);
	return rte_ring_count(io->inbox) > CRAG_INBOX_SIZE / 2 ? CRAG_PRESSURE_HIGH
							       : CRAG_PRESSURE_NONE;
}

/* The senders of a burst that has a long queue behind it are told to slow down. */
static inline unsigned int
take_queued(struct crag_io *io, struct rte_mbuf **frames, unsigned int count, enum source source)
{
	enum crag_pressure pressure =
		count < CRAG_LONG_BURST ? CRAG_PRESSURE_NONE : measure_pressure(io, source);

	if (unlikely(pressure))
		crag_worker_set_pressure(&io->worker, pressure);
	count = take_all(io, frames, count, source);
	if (unlikely(pressure))
		crag_worker_set_pressure(&io->worker, CRAG_PRESSURE_NONE);
	return count;
}

bool
crag_io_receive(struct crag_io *io)
{
	struct rte_mbuf *frames[CRAG_BURST];
	unsigned int count, taken = 0;

	if (io->has_queue &&
	    (count = crag_port_receive(io->device->port, io->index, frames, CRAG_BURST)))
		taken += take_queued(io, frames, count, FROM_WIRE);
	io->long_bursts = taken < CRAG_LONG_BURST ? 0 : io->long_bursts + 1;
	if (io->device->count > 1 &&
	    (count = rte_ring_sc_dequeue_burst(io->inbox, (void **)frames, CRAG_BURST, NULL)))
		taken += take_queued(io, frames, count, FROM_ENGINE);
	if (io->to_self.count) {
		count = take_all(io, io->to_self.frames, io->to_self.count, FROM_SELF);
		crag_backlog_consume(&io->to_self, count);
		taken += count;
	}
	if (unlikely(!TAILQ_EMPTY(&io->worker.sr.ready)))
		taken += crag_worker_deliver_held(&io->worker);
	return taken;
}
