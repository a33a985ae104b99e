/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Streams of 64 KiB messages under congestion and loss, for the tests and the benchmark alike. Each
 * scene needs a fresh simulation, and checks the bytes that arrive.
 */
#pragma once

#include "sim.h"

#define SCENE_MESSAGE (64 << 10)

struct scene_stream {
	struct sim_pair pair;
	struct sim_buffer *source, *sink;
	struct sim_request request;
	unsigned int completed;
	bool failed;
};

/* `client` makes the requests: WRITEs or READs. */
void scene_start(struct scene_stream *stream, struct sim_host *client, struct sim_host *server,
		 enum ibv_wr_opcode opcode);

struct scene_result {
	double share;	 /* payload delivered, over what the bottleneck can carry */
	double fairness; /* Jain's index of the streams' shares */
	double sent;	 /* frames sent for each that was needed */
	unsigned int failed;
};

/* Keeps the streams' queues full for that long. The share is of `gbps`. */
struct scene_result scene_run(struct scene_stream *streams, unsigned int count, uint64_t ns,
			      double gbps);

/* Gives the switch a buffer of 4 MiB for each link, and ECN marks. */
void scene_congestible(void);

/* All senders start at once, towards one host. With READs that host makes the requests. */
struct scene_result scene_incast(unsigned int senders, enum ibv_wr_opcode opcode, bool dcqcn,
				 uint64_t ns);

/* A NIC sends at twice the rate that an engine can take, and no switch marks anything. */
struct scene_result scene_outrun(bool dcqcn, uint64_t ns);

/* Two engines on a short link that is faster than they are. The share is of the slower's rate. */
struct scene_result scene_loss(enum ibv_wr_opcode opcode, double loss, uint32_t send_ns,
			       uint32_t receive_ns, uint64_t ns);

/* The rest are with selective repeat. In this one, no packet is marked. */
struct scene_result scene_unmarked_incast(unsigned int senders, enum ibv_wr_opcode opcode,
					  uint64_t ns);

/* A QP and a NIC that runs DCQCN send to one host. `own` gets the QP's share of the link. */
struct scene_result scene_beside_dcqcn(uint64_t ns, double *own);

/* One QP on the network as the caller has set it, once its window has opened. */
struct scene_result scene_path(enum ibv_wr_opcode opcode, uint64_t ns);
