/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP that has touched relayed memory stalls until its client has done the copies, while the
 * engine serves the others. The rest of the transport goes on as if the copies were merely queued,
 * and this module holds back all that would show their effect: the frames of the turn, the
 * completions, the ACK and the QP's later packets. For the QP's engine.
 */
#pragma once

#include "roce/core/qp.h"

typedef void crag_packet_taker(struct crag_qp *qp, const struct crag_packet *packet);

/*
 * Must follow a packet that leaves the copier deferring. It adds the deferred accesses to the QP's
 * job. Returns NULL if there are none, or there is no memory.
 */
struct crag_stall *crag_stall_collect(struct crag_qp *qp);
/* The same after a turn, whose frames from `first` on are taken out of the burst. */
void crag_stall_park(struct crag_qp *qp, unsigned int first);

/*
 * While any QP of the worker is stalled, these are asked first. Each returns whether it has dealt
 * with the matter. `more` says whether the QP wants another turn.
 */
bool crag_stall_keeps_packet(struct crag_qp *qp, const struct crag_packet *packet,
			     crag_packet_taker *take);
bool crag_stall_takes_turn(struct crag_qp *qp, unsigned int limit, bool *more);
/* For a packet that may pass those that are held: whether it can be delivered now, and how. */
bool crag_stall_admits(const struct crag_qp *qp, const struct crag_packet *packet);
void crag_stall_deliver(struct crag_qp *qp, const struct crag_packet *packet,
			crag_packet_taker *take);
/* Whether the QP must wait because its owner's stalled QPs hold too much memory. */
bool crag_stall_over_limit(const struct crag_qp *qp);
/* Takes the receive completions of stalled QPs out of the worker's queue. */
void crag_stalls_keep_recv_cqes(struct crag_worker *worker);
/* Gives a turn to each QP whose copies have been done. */
void crag_stalls_poll(struct crag_worker *worker);

/* The rest are for a QP that has a `stall`. This returns whether it is to be settled now. */
bool crag_stall_settle(struct crag_qp *qp);
/*
 * For a QP that is moved to ERR. Returns true if the client may still be copying for it; the QP is
 * then flushed when that has ended.
 */
bool crag_stall_cancel(struct crag_qp *qp);
/* For a QP that is reset or destroyed. */
void crag_stall_abandon(struct crag_qp *qp);

/* For a QP that has been carried. The second follows once pointers are right. */
void crag_stall_carry(struct crag_image *image, struct crag_qp *qp);
void crag_stall_resume(struct crag_qp *qp);

/* For a relay that has been carried: the stalls in its ring whose QPs have gone. */
void crag_stalls_carry_orphans(struct crag_image *image, struct crag_relay *relay,
			       struct crag_worker *worker);
