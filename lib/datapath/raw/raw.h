/* SPDX-License-Identifier: BSD-3-Clause */
/* Raw packet QPs, which send whole frames and receive what their flows match. Engines call these.
 */
#pragma once

#include "abi/raw.h"
#include "roce/core/qp.h"

/* A raw QP's `transport`. No opcode has it, so no RoCE packet is admitted. */
#define CRAG_RAW 0xe0

struct crag_flow {
	struct crag_flow_fields value; /* zero outside the mask */
	struct crag_flow_fields mask;
	uint32_t rank; /* the lowest is tried first */
	bool traps;
	uint32_t hash_fields;
	uint8_t hash_key[CRAG_RSS_KEY_LEN];
	uint32_t queue_mask;
	struct crag_qp *queues[CRAG_MAX_RSS_TABLE];
	/* The device's flows are a list in order of rank, which only the control thread changes. */
	struct crag_flow *_Atomic next;
};

struct crag_steering {
	bool trapped;	  /* the kernel is not to see the frame */
	uint32_t workers; /* a bit for each other worker that must be given it */
};

/*
 * Gives a frame of at least CRAG_ETH_LEN bytes to those of this worker's QPs whose flows match. It
 * must last until crag_worker_settle. `checked` says that the NIC found its checksums right.
 */
struct crag_steering crag_raw_receive(struct crag_worker *worker, const uint8_t *frame,
				      uint32_t length, bool checked);

/* As crag_requester_run. */
bool crag_raw_run(struct crag_qp *qp, unsigned int limit);
/* For each frame of a turn, once it has its bytes. crag_raw_run does that unless the QP stalls. */
void crag_raw_finish(struct crag_worker *worker, struct crag_frame *frame);
