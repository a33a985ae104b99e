/* SPDX-License-Identifier: BSD-3-Clause */
/* Parks the frames of a turn until the client has copied their payload, and then sends them. */
#include <stdlib.h>

#include "roce/stall/private.h"

static void
adopt_fault(struct crag_stall *stall, struct crag_fault_target *on_fault)
{
	const struct crag_qp *qp = stall->qp;

	if (!on_fault->fault || on_fault->fault == &qp->req.fault ||
	    on_fault->fault == &qp->resp.fault)
		return;
	if (crag_fault_cancels(on_fault))
		crag_fault_raise(&stall->replay_fault, on_fault->psn, on_fault->cause);
	on_fault->fault = &stall->replay_fault;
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
			adopt_fault(stall, &load->on_fault);
		}
		memcpy(bytes + done, frame->bytes + done, frame->length - done);
		*parked = *frame;
		parked->bytes = bytes;
		adopt_fault(stall, &parked->on_fault);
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

	struct crag_stall *stall = crag_stall_collect(qp);

	if (stall && bytes) {
		stall->frame_bytes = bytes;
		crag_stall_charge_job(stall, (ssize_t)size);
		move_frames(stall, burst->frames + first, burst->count - first);
		burst->count = first;
		return;
	}
	free(bytes);
	for (unsigned int i = first; i < burst->count && qp->raw; i++)
		qp->raw->finish(worker, &burst->frames[i]);
}

/* The buffers of a large send go to the NIC together. */
static unsigned int
chain_length(const struct crag_frame *frame)
{
	unsigned int length = 1;

	while (frame[length - 1].egress & CRAG_EGRESS_MORE)
		length++;
	return length;
}

bool
crag_stall_send_frames(struct crag_stall *stall, unsigned int limit)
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
			if (frame->on_fault.fault == &stall->replay_fault) {
				frame->egress = crag_fault_cancels(&frame->on_fault)
							? CRAG_EGRESS_NONE
							: frame->egress;
				frame->on_fault.fault = NULL;
			}
			if (stall->qp->raw)
				stall->qp->raw->finish(worker, frame);
		}
	}
	return true;
}

void
crag_stall_drop_frames(struct crag_stall *stall)
{
	free(stall->frame_bytes);
	stall->frame_bytes = NULL;
	stall->frame_count = stall->frames_sent = 0;
	crag_stall_charge_job(stall, -(ssize_t)stall->job_bytes);
}
