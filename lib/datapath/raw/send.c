/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester of a raw packet QP. A request takes one PSN for each frame that it puts on the
 * wire, so a large send can stop and go on at any segment. The PSNs never leave the host.
 */
#include "datapath/raw/inet.h"
#include "datapath/raw/raw.h"
#include "roce/core/request.h"

/* What one buffer of a chain holds. */
#define PIECE_SIZE CRAG_MAX_MTU
/* Keeps a chain within IP's 16-bit length. */
#define MAX_PIECES 15
/* Some NICs refuse smaller segments. */
#define NIC_MIN_MSS 256

/* The frames of a turn are finished together, once their bytes have been copied. */
struct turn {
	struct crag_qp *qp;
	unsigned int limit;
	struct crag_request request;
};

struct large_send {
	uint8_t header[CRAG_MAX_TSO_HEADER];
	struct crag_inet inet;
	uint32_t mss;
};

static bool
is_multicast(const uint8_t *frame)
{
	return frame[0] & 1;
}

/* Multicast also comes back to this device, and so must be complete. */
static bool
suits_nic(const uint8_t *frame, const struct crag_inet *inet)
{
	return !is_multicast(frame) && (inet->version == 4 || inet->l4 - inet->l3 == CRAG_GRH_LEN);
}

static struct crag_frame *
add_frame(struct turn *turn, uint32_t length, uint8_t egress)
{
	struct crag_burst *burst = &turn->qp->worker->burst;
	const struct crag_sq *sq = &turn->qp->sq;
	struct crag_frame *frame = &burst->frames[burst->count++];

	/* With CRAG_NET_GRH the engine does not treat the frame as having an IPv4 checksum. */
	*frame = (struct crag_frame){
		.bytes = frame->bytes,
		.length = length,
		.end = length,
		.network = CRAG_NET_GRH,
		.egress = egress,
		.summed = true,
		.on_fault = crag_requester_on_fault(turn->qp, sq->psn),
	};
	return frame;
}

static void
gather(const struct turn *turn, const struct crag_frame *frame, uint32_t at, uint32_t offset)
{
	struct crag_sgl sgl = crag_request_sgl(turn->qp, &turn->request, CRAG_REQUEST_SEND, offset);
	struct crag_span span;

	for (uint32_t size; at < frame->length; at += size) {
		size = crag_sgl_next(&sgl, frame->length - at, &span);
		if (!size) {
			crag_fault_raise(frame->on_fault.fault, frame->on_fault.psn,
					 frame->on_fault.cause);
			return;
		}
		crag_span_load(&turn->qp->worker->copier, span, frame->bytes + at, size,
			       &frame->on_fault);
	}
}

static enum ibv_wc_status
send_frame(struct turn *turn, const struct crag_sent *sent)
{
	struct crag_worker *worker = turn->qp->worker;

	if (sent->length < CRAG_ETH_LEN ||
	    sent->length > worker->shared->link.mtu + CRAG_ETH_LEN + CRAG_VLAN_LEN)
		return IBV_WC_LOC_LEN_ERR;

	struct crag_frame *frame = add_frame(turn, sent->length, CRAG_EGRESS_WIRE);

	frame->needs_sums = sent->flags & IBV_SEND_IP_CSUM;
	if (sent->flags & IBV_SEND_INLINE)
		memcpy(frame->bytes, turn->request.body, sent->length);
	else
		gather(turn, frame, 0, 0);
	crag_sq_send_unreliably(&turn->qp->sq, 1);
	return IBV_WC_SUCCESS;
}

static enum ibv_wc_status
read_large_send(const struct turn *turn, struct large_send *large)
{
	const struct crag_qp *qp = turn->qp;
	uint32_t room = qp->sq.ring.stride - sizeof(struct crag_send_wqe);
	uint32_t length = turn->request.head.tso.header_length;

	if (length < CRAG_ETH_LEN || length > crag_min(room, sizeof(large->header)))
		return IBV_WC_LOC_QP_OP_ERR;
	memcpy(large->header, turn->request.body + room - length, length);
	atomic_signal_fence(memory_order_seq_cst);
	large->inet = crag_inet_dissect(large->header, length);
	large->mss = turn->request.head.tso.mss;
	if (large->inet.payload != length || large->inet.protocol != IPPROTO_TCP || !large->mss)
		return IBV_WC_LOC_QP_OP_ERR;
	return length - large->inet.l3 + large->mss > qp->worker->shared->link.mtu
		       ? IBV_WC_LOC_LEN_ERR
		       : IBV_WC_SUCCESS;
}

/* How many segments the NIC could be given as one chain of the buffers that this turn has left. */
static uint32_t
segments_for_nic(const struct turn *turn, const struct large_send *large)
{
	const struct crag_worker *worker = turn->qp->worker;
	uint32_t buffers =
		crag_min(turn->limit - worker->burst.count, worker->shared->link.tso_buffers);

	if (!buffers || large->mss < NIC_MIN_MSS || !suits_nic(large->header, &large->inet))
		return 0;
	return crag_min(buffers - 1, MAX_PIECES) * PIECE_SIZE / large->mss;
}

static void
add_chain(struct turn *turn, struct crag_frame *head, struct crag_segment segment, uint32_t mss)
{
	head->egress = CRAG_EGRESS_OFFLOAD | CRAG_EGRESS_MORE;
	head->mss = mss;
	for (uint32_t done = 0; done < segment.size; done += PIECE_SIZE) {
		uint32_t left = segment.size - done;
		uint8_t egress = CRAG_EGRESS_OFFLOAD | (left > PIECE_SIZE ? CRAG_EGRESS_MORE : 0);

		gather(turn, add_frame(turn, crag_min(left, PIECE_SIZE), egress), 0,
		       segment.offset + done);
	}
}

static enum ibv_wc_status
send_segments(struct turn *turn, const struct crag_sent *sent)
{
	struct crag_sq *sq = &turn->qp->sq;
	struct crag_worker *worker = turn->qp->worker;
	struct large_send large;
	enum ibv_wc_status status = read_large_send(turn, &large);

	if (status != IBV_WC_SUCCESS)
		return status;
	if (sent->length > CRAG_MAX_TSO)
		return IBV_WC_LOC_LEN_ERR;

	uint32_t total = sent->length ? (sent->length - 1) / large.mss + 1 : 1;

	if (sq->psn == sent->psn)
		crag_sq_resize_last(sq, total);
	/* The client has changed the request since its first segment. */
	if (sq->next - sent->psn != total)
		return IBV_WC_LOC_QP_OP_ERR;
	while (sq->psn != sq->next && worker->burst.count < turn->limit) {
		uint32_t count = crag_min(segments_for_nic(turn, &large), sq->next - sq->psn) ?: 1;
		struct crag_segment segment = {.index = sq->psn - sent->psn,
					       .last = sq->psn + count == sq->next};

		segment.offset = segment.index * large.mss;
		segment.size = crag_min(count * large.mss, sent->length - segment.offset);

		struct crag_frame *frame =
			add_frame(turn, large.inet.payload + (count == 1 ? segment.size : 0),
				  CRAG_EGRESS_WIRE);

		frame->needs_sums = count == 1;
		memcpy(frame->bytes, large.header, large.inet.payload);
		crag_inet_segment(frame->bytes, &large.inet, segment);
		if (count == 1)
			gather(turn, frame, large.inet.payload, segment.offset);
		else
			add_chain(turn, frame, segment, large.mss);
		crag_sq_send_unreliably(sq, count);
	}
	return IBV_WC_SUCCESS;
}

/* Only the last request that was fetched can be unfinished. Returns whether there is one. */
static bool
take_request(struct turn *turn)
{
	struct crag_requester *req = &turn->qp->req;
	struct crag_sq *sq = &turn->qp->sq;
	bool is_new = sq->cursor == sq->fetched;

	if (req->fault.cause || !crag_request_next(turn->qp, &turn->request))
		return false;
	if (is_new)
		crag_sq_resize_last(sq, 1);
	return true;
}

/* For each frame of a turn, once it has its bytes. */
static void
finish_frame(struct crag_worker *worker, struct crag_frame *frame)
{
	const struct crag_link_offer *link = &worker->shared->link;
	const struct crag_fault_target *on_fault = &frame->on_fault;

	if (frame->egress != CRAG_EGRESS_WIRE || crag_fault_covers(on_fault->fault, on_fault->psn))
		return;

	struct crag_inet inet = crag_inet_dissect(frame->bytes, frame->length);

	if (frame->length - inet.l3 > link->mtu) {
		crag_fault_raise(on_fault->fault, on_fault->psn, IBV_WC_LOC_LEN_ERR);
		return;
	}
	CRAG_COUNT(worker, tx_raw_packets);
	if (is_multicast(frame->bytes) && worker->shared->flows)
		frame->egress |= CRAG_EGRESS_LOCAL;
	if (!frame->needs_sums)
		return;
	crag_inet_sum_network(frame->bytes, &inet);
	if (!crag_inet_whole(&inet, frame->length))
		return;
	/* A NIC would sum what follows the datagram too. */
	if (link->checksums && inet.end == frame->length && suits_nic(frame->bytes, &inet))
		frame->egress = CRAG_EGRESS_OFFLOAD;
	else
		crag_inet_sum_transport(frame->bytes, &inet);
}

static bool
send_requests(struct crag_qp *qp, unsigned int limit)
{
	struct turn turn = {.qp = qp, .limit = limit};
	struct crag_worker *worker = qp->worker;
	struct crag_sq *sq = &qp->sq;
	unsigned int first = worker->burst.count;

	while (worker->burst.count < limit && take_request(&turn)) {
		const struct crag_sent *sent = crag_sq_record(sq, sq->cursor);
		enum ibv_wc_status status = sent->opcode == IBV_WR_TSO ? send_segments(&turn, sent)
								       : send_frame(&turn, sent);

		if (status != IBV_WC_SUCCESS)
			crag_request_fail(qp, sq->cursor, status);
		else if (sq->psn == sq->next)
			crag_sq_advance(sq);
	}
	crag_copier_finish(&worker->copier);
	for (unsigned int i = first; i < worker->burst.count && !worker->copier.deferring; i++)
		finish_frame(worker, &worker->burst.frames[i]);
	return worker->burst.count >= limit;
}

void
crag_raw_qp_init(struct crag_qp *qp)
{
	static const struct crag_raw_ops ops = {.send = send_requests, .finish = finish_frame};

	qp->raw = &ops;
}
