/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of crag-perf share. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

#include "control/daemon.h"
#include "control/log.h"

#define PERF_MAX_SLOTS 256

enum perf_op {
	PERF_WRITE,
	PERF_READ,
	PERF_SEND,
	PERF_OP_END
};

struct perf_options {
	enum perf_op op;
	uint32_t size;
	uint32_t qps;
	double seconds;
	bool latency;
	bool heap;
	bool json;
};

struct perf_result {
	uint64_t messages;
	uint64_t ns;
	double usec;
	bool verified;
	bool hugepages;
};

struct perf_qp {
	struct ibv_qp *qp;
	uint32_t in_flight;
	uint32_t sends; /* ever posted, as are the receives */
	uint32_t receives;
};

/* One end's verbs objects. Its memory is `slots` messages to send, then as many to fill. */
struct perf_end {
	const struct perf_options *options;
	bool leads;
	int peer; /* a socket to the other end */
	struct ibv_context *context;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct perf_qp *qps;
	uint8_t *outgoing;
	uint8_t *incoming;
	uint32_t slots;
	uint32_t window; /* messages in flight, over all QPs */
	uint32_t depth;	 /* and on one */
	uint32_t batch;	 /* messages to a post, and to a completion */
	uint64_t remote_outgoing;
	uint32_t rkey;
	/* For each slot that this end has sent from, its latest first byte; 0 for the others. */
	uint8_t stamps[PERF_MAX_SLOTS];
};

/* Each of these logs what goes wrong, and returns whether all went well. */

/* pair.c */
bool perf_pair(const struct perf_options *options, struct perf_result *result);

/* end.c */
bool perf_end_connect(struct perf_end *end);
/* Sends `mine` and receives as many bytes, so it is also where the ends wait for each other. */
bool perf_end_swap(const struct perf_end *end, const void *mine, void *theirs, size_t size);
bool perf_end_post_receives(struct perf_end *end, uint32_t index, uint32_t count);
void perf_end_erase(struct perf_end *end);
/* Checks every byte that should have arrived here, and that no other has. */
bool perf_end_verify(const struct perf_end *end, const uint8_t *peer_stamps);

/* load.c: runs the traffic on the engine's lcore. Only the leading end has a result. */
bool perf_load(struct perf_end *end, struct crag_engines *engines, bool ping_pong, double seconds,
	       struct perf_result *result);

static inline size_t
perf_slot_offset(const struct perf_end *end, uint32_t slot)
{
	return (size_t)slot * end->options->size;
}
