/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovery from loss: the timers, going back to the first unacknowledged PSN, and the window that
 * loss shrinks. Only the QP's engine may call these.
 */
#pragma once

#include "roce/core/qp.h"

/*
 * What takes the place of go-back-N's window and early resends while a requester has it. The ACK
 * timeout, the retries and RNR NAKs stay as they are.
 */
struct crag_scheme {
	/* That many more PSNs have been acknowledged. `round_trip` is 0 unless one was measured. */
	void (*progress)(struct crag_qp *qp, uint32_t packets, uint64_t round_trip);
	/* For an intact packet beyond a missing response. `nak` is its syndrome, or 0. */
	void (*take_early)(struct crag_qp *qp, const struct crag_packet *packet, uint32_t psn,
			   uint8_t nak);
	/* Nothing has been heard for a few round trips. */
	void (*silence)(struct crag_qp *qp);
	/* The requester is about to send all again, since the responder had no receive. */
	void (*go_back)(struct crag_qp *qp);
	/* After a sequence NAK or the ACK timeout. It must take itself from the requester. */
	void (*give_up)(struct crag_qp *qp);
};

/* Sets go-back-N's window to its full size. */
void crag_window_open(struct crag_qp *qp);

/* Call it before the packet at the send queue's `psn` is counted as sent. */
void crag_recovery_sent(struct crag_qp *qp);
void crag_recovery_resent(struct crag_qp *qp);
/* For a round trip that a scheme has measured by itself. */
void crag_recovery_measured(struct crag_qp *qp, uint64_t round_trip);
/* Begins the wait for `silence` anew. */
void crag_recovery_expect(struct crag_qp *qp);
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
