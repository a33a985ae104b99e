/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovery from loss: the timers, going back to the first unacknowledged PSN, and the window that
 * loss shrinks. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/qp.h"

void crag_window_open(struct crag_qp *qp);

/* Call it before the packet at the send queue's `psn` is counted as sent. */
void crag_recovery_sent(struct crag_qp *qp);
/* After that many more PSNs have been acknowledged. */
void crag_recovery_progress(struct crag_qp *qp, uint32_t packets);
/* For a sequence NAK, sent or implied. */
void crag_recovery_loss(struct crag_qp *qp);
void crag_recovery_rnr(struct crag_qp *qp, unsigned int code);
/* Acts on the deadlines that have passed. It may be called at any time. */
void crag_recovery_timer(struct crag_qp *qp);
/* For packets that left `ns` later than they were counted as sent. */
void crag_recovery_postpone(struct crag_qp *qp, uint64_t ns);

/* For the responder: whether to send a NAK for the packet at `psn`, which is beyond a gap. */
bool crag_recovery_gap(struct crag_responder *resp, uint32_t psn);
