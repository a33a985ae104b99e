/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_mbuf.h>

#include "datapath/io/capture.h"
#include "datapath/io/clock.h"
#include "roce/wire/packet.h"

static bool
comes_from(const struct crag_capture_filter *filter, const struct crag_packet *packet)
{
	if ((packet->opcode & CRAG_TRANSPORT_MASK) == CRAG_UD)
		return (crag_get32(packet->bth + CRAG_BTH_LEN + 4) & CRAG_24_BITS) == filter->qpn;

	struct crag_gid destination = crag_packet_destination(packet);

	return filter->connected && packet->qpn == filter->peer_qpn &&
	       crag_gid_equal(&destination, &filter->peer);
}

static bool
passes(const struct crag_capture_filter *filter, const struct rte_mbuf *frame,
       enum crag_capture_way way)
{
	struct crag_packet packet;

	if (!filter->qpn)
		return true;
	if (crag_packet_parse(rte_pktmbuf_mtod(frame, const uint8_t *), frame->data_len, &packet) !=
	    CRAG_PARSE_ROCE)
		return false;
	return (way != CRAG_CAPTURE_OUT && packet.qpn == filter->qpn) ||
	       (way != CRAG_CAPTURE_IN && comes_from(filter, &packet));
}

static struct crag_capture_record *
at_head(const struct crag_recorder *recorder)
{
	return (void *)(recorder->ring->records + (recorder->head & (recorder->size - 1)));
}

static void
append(struct crag_recorder *recorder, uint64_t tail, const struct rte_mbuf *frame,
       struct crag_capture_record header)
{
	uint32_t size = crag_capture_record_size(header.kept);
	uint32_t to_end = recorder->size - (recorder->head & (recorder->size - 1));
	uint32_t skipped = size > to_end ? to_end : 0;

	if (recorder->head + skipped + size - tail > recorder->size) {
		if (!recorder->dropped++)
			recorder->ring->first_drop = header.time;
		return;
	}
	if (skipped)
		at_head(recorder)->way = CRAG_CAPTURE_WRAP;
	recorder->head += skipped;

	struct crag_capture_record *record = at_head(recorder);
	const void *bytes = rte_pktmbuf_read(frame, 0, header.kept, record + 1);

	if (bytes && bytes != record + 1)
		memcpy(record + 1, bytes, header.kept);
	*record = header;
	recorder->head += size;
}

void
crag_recorder_take(struct crag_recorder *recorder, struct rte_mbuf *const *frames,
		   unsigned int count, enum crag_capture_way way)
{
	if (!count)
		return;

	struct crag_capture_ring *ring = recorder->ring;
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
	struct crag_capture_record header = {.time = crag_clock_ns(CLOCK_REALTIME), .way = way};

	for (unsigned int i = 0; i < count; i++) {
		header.length = frames[i]->pkt_len;
		header.kept = RTE_MIN(header.length, recorder->snap_length);
		if (passes(&recorder->filter, frames[i], way))
			append(recorder, tail, frames[i], header);
	}
	atomic_store_explicit(&ring->dropped, recorder->dropped, memory_order_relaxed);
	atomic_store_explicit(&ring->head, recorder->head, memory_order_release);
}
