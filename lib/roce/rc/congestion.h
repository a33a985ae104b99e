/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN for connected QPs: sends a CNP for a marked packet, and paces a QP that has received a CNP.
 * Only a QP's engine may call these.
 */
#pragma once

#include "roce/core/qp.h"
#include "roce/wire/ecn.h"

/* Whether the packet's ECN field is higher than `ecn`. */
static inline bool
crag_ecn_above(const struct crag_packet *packet, uint8_t ecn)
{
	return (crag_traffic_class(packet->l3, packet->network) & CRAG_ECN_MASK) > ecn;
}

/* Before the packet is executed. It has come from the QP's peer, and its ICRC is unchecked. */
void crag_congestion_notice(struct crag_qp *qp, const struct crag_packet *packet);

/* `qp` is the one that the CNP names, or NULL. */
void crag_congestion_take_cnp(struct crag_worker *worker, struct crag_qp *qp,
			      const struct crag_packet *packet);

/* Makes the packets of a QP that has just been given its route ECN-capable. */
void crag_congestion_adopt_route(struct crag_qp *qp);

/*
 * Around the turn of a QP that is `congested`. The first sends what is never held back, and lowers
 * `limit` to what the rate allows. The second charges the frames from `first` on, and returns
 * whether the QP may go on at once.
 */
unsigned int crag_congestion_begin_turn(struct crag_qp *qp, uint64_t hop, unsigned int limit);
bool crag_congestion_end_turn(struct crag_qp *qp, unsigned int first, bool more);
