/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Raw packet QPs, which send whole frames and receive those that their flows match. They share
 * queues and the scheduler with RoCE, and nothing of its protocol. Engines call these.
 */
#pragma once

#include "abi/raw.h"
#include "roce/core/qp.h"
#include "roce/image/image.h"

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

/* Gives a new raw packet QP its sender, after crag_qp_init. For the control thread. */
void crag_raw_qp_init(struct crag_qp *qp);

/* For a restart: the functions that a stalled QP's frames name, and a flow's pointers. */
void crag_raw_carry(struct crag_image *image);
extern const struct crag_layout crag_flow_layout;
