/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Names what a QP is waiting for. The state is worked out on demand, so it costs a running QP
 * nothing. Only the QP's engine may ask for it, between two rounds.
 */
#pragma once

#include "roce/core/qp.h"

/* Where several apply, a QP is in the first. */
enum crag_qp_wait {
	CRAG_WAIT_NOT_READY,	/* it has not been moved to RTR */
	CRAG_WAIT_ERROR,	/* it is in ERR or SQE, and only flushes */
	CRAG_WAIT_MEMORY,	/* for its client's thread to copy relayed memory */
	CRAG_WAIT_TURN,		/* it is in the run queue */
	CRAG_WAIT_MEMORY_LIMIT, /* its owner's stalled QPs hold too much memory */
	CRAG_WAIT_NEIGHBOUR,	/* for ARP or neighbour discovery */
	CRAG_WAIT_RNR,		/* after an RNR NAK */
	CRAG_WAIT_RATE,		/* DCQCN paces it */
	CRAG_WAIT_PROBE,	/* for the ACK of an early resend */
	CRAG_WAIT_ENGINES,	/* for other engines to stop using a changed key */
	CRAG_WAIT_RD_ATOMIC,	/* max_rd_atomic READs and atomics are outstanding */
	CRAG_WAIT_WINDOW,	/* its window is full */
	CRAG_WAIT_FENCE,	/* a fenced request follows a READ or an atomic */
	CRAG_WAIT_ACK,		/* it has sent all that it may fetch */
	CRAG_WAIT_IDLE,		/* for a request, from its client or its peer */
	CRAG_WAIT_END
};

enum crag_qp_wait crag_qp_wait(const struct crag_qp *qp);

/* A word for a report, such as "window". Any thread may call it. */
const char *crag_qp_wait_name(enum crag_qp_wait wait);
