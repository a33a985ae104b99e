/* SPDX-License-Identifier: BSD-3-Clause */
/* The last step of every received packet, RoCE or raw. Only the QP's engine may call it. */
#pragma once

#include "roce/sched/round.h"
#include "roce/stall/stall.h"

/* Gives a QP a packet by `take`, now or when its stall has ended. */
static inline __attribute__((always_inline)) void
crag_qp_take(struct crag_qp *qp, const struct crag_packet *packet, crag_packet_taker *take)
{
	struct crag_worker *worker = qp->worker;

	if (crag_unlikely(worker->recv_cqe_count == CRAG_RECV_CQES))
		crag_worker_settle(worker);
	if (crag_unlikely(worker->stall_count) && crag_stall_keeps_packet(qp, packet, take))
		return;
	take(qp, packet);
	if (crag_unlikely(worker->copier.deferring))
		crag_stall_collect(qp);
}
