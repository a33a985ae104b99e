/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The stage of the directed tests: two hosts, a connection, a buffer each, and a log of the wire.
 */
#pragma once

#include "sim.h"

#define STORY_BUFFER (256 << 10)
#define STORY_LOG 4096
#define STORY_ANY UINT32_MAX /* a PSN */
/* Operations, for the packets of selective repeat. */
#define STORY_OFFER 0x1f
#define STORY_PROBE (CRAG_PROBE & ~CRAG_TRANSPORT_MASK)
#define STORY_SACK (CRAG_SACK & ~CRAG_TRANSPORT_MASK)
#define MTU 1024 /* that of sim_defaults */

struct story_packet {
	uint64_t time;
	uint32_t psn; /* counted from the connection's first */
	uint8_t operation;
	uint8_t syndrome;
	bool is_response;
};

extern struct story {
	struct sim_qp *a, *b; /* `a` makes the requests */
	struct sim_buffer *local, *remote;
	uint32_t first_psn;
	unsigned int logged;
	struct story_packet log[STORY_LOG]; /* the lost ones too */
	uint8_t first_frame[CRAG_MAX_FRAME];
	uint32_t first_length;
	bool doomed[STORY_LOG]; /* the PSNs whose packets are always lost */
	unsigned int rule_count;
	struct story_rule {
		uint8_t operation;
		uint32_t psn;
		unsigned int times;
	} rules[4];
} story;

/* With NULL, the options are the defaults. */
void story_begin(const struct sim_options *options, enum sim_way way);

/* Loses the packet with this operation and PSN the next `times` that it is sent. */
void story_lose(enum crag_operation operation, uint32_t psn, unsigned int times);
/* Delivers the first packet of all once more. */
void story_repeat_first(void);
unsigned int story_count(enum crag_operation operation);

/* These use the same offset in both buffers. An atomic adds 1. */
struct sim_request story_request(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
void story_post(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
void story_receive(uint32_t offset, uint32_t length);
/* Records in the models that bytes are to reach the remote buffer, or the local one. */
void story_delivers(uint32_t offset, uint32_t length);
void story_fetches(uint32_t offset, uint32_t length);

/* Awaits the successful completion of `count` requests, and returns how long that took. */
uint64_t story_complete(unsigned int count);
/* Lets the network fall silent, then holds what is left of both buffers equal to the models. */
void story_check(void);
