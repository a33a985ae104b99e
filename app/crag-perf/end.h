/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end's objects for one test, made with plain verbs. One thread uses an end at a time. Whatever
 * returns false has logged why.
 */
#pragma once

#include <infiniband/verbs.h>

#include "options.h"
#include "peer.h"

#define PERF_MAX_SLOTS 256

struct perf_qp {
	struct ibv_qp *qp;
	uint16_t in_flight;
	/* A QP's nth send and its peer's nth receive name the same slot. */
	uint8_t send_slot;
	uint8_t receive_slot;
	uint8_t stamp; /* from 1 up; changes with each lap of the slots */
};

struct perf_qps {
	struct perf_qp *each;
	uint32_t count;
};

/* Messages of one kind. Their memory is `slots` of them to send, then as many to fill. */
struct perf_flow {
	enum perf_op op;
	uint32_t size;
	uint32_t slots;
	uint32_t depth;	   /* messages in flight, over all QPs */
	uint32_t qp_depth; /* and on one */
	uint32_t batch;	   /* messages to a post, and to a completion */
	unsigned int flags;
	struct perf_qps qps;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	int memfd; /* or -1 on the heap */
	uint8_t *outgoing;
	uint8_t *incoming;
	/* Chains that are ready to post, in which entry n is for slot n % slots. */
	struct ibv_send_wr sends[PERF_MAX_SLOTS + PERF_MAX_BATCH];
	struct ibv_recv_wr receives[PERF_MAX_SLOTS + PERF_MAX_BATCH];
	struct ibv_sge from[PERF_MAX_SLOTS], into[PERF_MAX_SLOTS];
	/* For each slot that this end has sent from, its latest first byte; 0 for the others. */
	uint8_t stamps[PERF_MAX_SLOTS];
};

struct perf_end {
	const struct perf_options *options;
	struct perf_peer peer;
	struct perf_test test;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_qp_attr path;
	bool shares_gid; /* with the other end */
	struct perf_flow flow;
	struct perf_flow bulk; /* has no QP unless the test asks for it */
	struct perf_qps idle;
};

/* end.c */
/* Waits for the port to be active. */
bool perf_end_open(struct perf_end *end);
/* Makes all but the QPs. */
bool perf_end_prepare(struct perf_end *end);
/* Frees what the test made, however far that got. */
void perf_end_clear(struct perf_end *end);
void perf_end_close(struct perf_end *end);
/* Logs errno, and returns false. */
bool perf_failed(const char *what);

/* qps.c */
bool perf_qps_connect(struct perf_end *end);
/* Sends a message on each idle QP. */
bool perf_qps_try_idle(struct perf_end *end);
void perf_qps_destroy(struct perf_qps *qps);

/* flow.c. Its `op` and `size` are set, and its `depth` and `batch` unless they are to be chosen. */
bool perf_flow_prepare(struct perf_flow *flow, const struct perf_end *end, uint32_t qp_count);
void perf_flow_clear(struct perf_flow *flow);
/* At most PERF_MAX_BATCH. */
bool perf_flow_post_receives(struct perf_flow *flow, uint32_t index, uint32_t count);

/* pattern.c: the bytes of the messages. */
void perf_pattern_fill(struct perf_flow *flow, bool leads);
void perf_pattern_erase(struct perf_flow *flow);
/*
 * Checks every byte that should have arrived here, and that no other has. `last_cleared` is for a
 * WRITE's ping-pong, which clears each last byte as it sees it arrive.
 */
bool perf_pattern_verify(const struct perf_flow *flow, bool leads, const uint8_t *peer_stamps,
			 bool last_cleared);

static inline size_t
perf_slot_offset(const struct perf_flow *flow, uint32_t slot)
{
	return (size_t)slot * flow->size;
}
