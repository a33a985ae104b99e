/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries stalls to a successor, so that a restart waits for no client's copies. */
#include "roce/core/carry.h"
#include "roce/stall/private.h"

static CRAG_LAYOUT(held_packet, CRAG_LINK(held_packet, link), CRAG_LINK(held_packet, take),
		   CRAG_LINK(held_packet, packet.l3), CRAG_LINK(held_packet, packet.bth),
		   CRAG_LINK(held_packet, packet.payload), CRAG_ZERO(held_packet, packet.buffer));

/* A stall does not clear those that it is not using. */
static CRAG_LAYOUT(crag_frame, CRAG_WEAK_LINK(crag_frame, bytes),
		   CRAG_WEAK_LINK(crag_frame, on_fault.fault));
static CRAG_LAYOUT(crag_recv_cqe, CRAG_WEAK_LINK(crag_recv_cqe, qp),
		   CRAG_WEAK_LINK(crag_recv_cqe, cq));

static CRAG_LAYOUT(crag_stall, CRAG_PART(crag_stall, job, crag_relay_job),
		   CRAG_LINK(crag_stall, qp), CRAG_LINK(crag_stall, held),
		   CRAG_LINK(crag_stall, frame_bytes), CRAG_PART(crag_stall, frames, crag_frame),
		   CRAG_PART(crag_stall, recv_cqes, crag_recv_cqe));

static void
carry_stall(struct crag_image *image, const struct crag_stall *carried)
{
	struct crag_stall *stall = CRAG_CARRY(image, crag_stall, carried);
	size_t size = 0;

	crag_relay_job_carry(image, &stall->job);
	for (unsigned int i = 0; i < stall->frame_count; i++)
		size += stall->frames[i].length;
	crag_carry_heap(image, NULL, stall->frame_bytes, 0, size);
	for (struct held_packet *held = STAILQ_FIRST(&stall->held); held;
	     held = STAILQ_NEXT(held, link))
		held = CRAG_CARRY_WITH_TAIL(image, held_packet, held,
					    held->packet.length + CRAG_ICRC_LEN);
}

void
crag_stall_carry(struct crag_image *image, struct crag_qp *qp)
{
	if (qp->stall)
		carry_stall(image, qp->stall);
}

void
crag_stall_resume(struct crag_qp *qp)
{
	struct crag_stall *stall = qp->stall;
	const struct held_packet *held;

	if (!stall)
		return;
	qp->worker->stall_count++;
	crag_stall_charge_owner(qp, (ssize_t)(sizeof(*stall) + stall->job_bytes));
	STAILQ_FOREACH(held, &stall->held, link)
		crag_stall_charge_owner(qp, (ssize_t)(sizeof(*held) + held->packet.length));
	if (stall->phase == STALL_WAITING)
		crag_relay_job_resume(&qp->worker->relays, &stall->job);
}

static const struct crag_stall *
orphan_from(const struct crag_relay_job *job)
{
	while (job && ((const struct crag_stall *)job)->qp)
		job = TAILQ_NEXT(job, link);
	return (const struct crag_stall *)job;
}

void
crag_stalls_carry_orphans(struct crag_image *image, struct crag_relay *relay,
			  struct crag_worker *worker)
{
	const struct crag_stall *stall = NULL;

	while ((stall = (const struct crag_stall *)(uintptr_t)CRAG_CARRY_FACT(
			image, orphan_from(stall ? TAILQ_NEXT(&stall->job, link)
						 : TAILQ_FIRST(&relay->submitted))))) {
		carry_stall(image, stall);
		worker->stall_count += crag_image_loads(image);
	}
}
