/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of this folder share. stall.c drives frames.c and packets.c, and all use job.c. */
#pragma once

#include "roce/core/runqueue.h"
#include "roce/stall/stall.h"

enum stall_phase {
	STALL_OPEN,	  /* it has no job, but packets are held */
	STALL_COLLECTING, /* its job grows until the worker settles */
	STALL_WAITING,	  /* for the client */
	STALL_SENDING,	  /* the parked frames */
	STALL_SETTLING,
};

struct held_packet {
	STAILQ_ENTRY(held_packet) link;
	crag_packet_taker *take;
	struct crag_packet packet;
	uint8_t bytes[];
};

struct crag_stall {
	struct crag_relay_job job;
	struct crag_qp *qp; /* NULL once that has gone; the job then only has to end */
	enum stall_phase phase;
	bool has_atomic;
	bool holds_responder; /* from `first_psn` on */
	uint32_t first_psn;
	bool sends_next; /* in STALL_OPEN, sending and receiving take turns */
	bool nak_due;
	uint64_t since;
	size_t job_bytes;
	unsigned int held_count;
	STAILQ_HEAD(, held_packet) held;
	/* Replaces the `replay_fault` of each response, since the responses may move. */
	struct crag_fault replay_fault;
	uint8_t *frame_bytes;
	unsigned int frame_count;
	unsigned int frames_sent;
	unsigned int recv_cqe_count;
	struct crag_frame frames[CRAG_BURST];
	struct crag_recv_cqe recv_cqes[CRAG_RECV_CQES];
};

/* job.c: counts memory against the QP's context and user. A job's bytes are returned together. */
void crag_stall_charge_owner(struct crag_qp *qp, ssize_t bytes);
void crag_stall_charge_job(struct crag_stall *stall, ssize_t bytes);
/* Takes an empty stall from its QP. It is freed, unless the client still has its job. */
void crag_stall_detach(struct crag_qp *qp);
void crag_stall_free(struct crag_worker *worker, struct crag_stall *stall);

/* frames.c: moves the parked frames to the burst. Returns whether all have gone. */
bool crag_stall_send_frames(struct crag_stall *stall, unsigned int limit);
void crag_stall_drop_frames(struct crag_stall *stall);

/* packets.c: gives the QP the packets that were held, oldest first. */
void crag_stall_replay(struct crag_qp *qp);
void crag_stall_drop_packet(struct crag_stall *stall);
