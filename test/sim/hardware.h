/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A scripted RC peer with habits that hardware may have, and that Crag and Soft-RoCE lack. It takes
 * the place of the story's host b, with `story.remote` as its memory. It shares no code with Crag's
 * transport, and fails the test if Crag breaks a rule.
 *
 * As a responder it sends one NAK for a gap, and a repeated READ cancels the responses behind it.
 * As a requester it has no window, and asks for an ACK only when it has nothing more to send.
 */
#pragma once

#include "story.h"

struct hardware_habits {
	/* An ACK waits this long, and then covers all that has come meanwhile. */
	uint64_t ack_delay;
	/* The time to fetch the bytes of a READ. */
	uint64_t read_delay;
	/* ACKs count its receives, and it sends one unasked when it gains some. */
	bool counts_credits;
	/* MigReq, FECN, BECN and all reserved bits are set, and the IP ID varies. */
	bool sets_spare_bits;
	/* Of READs and atomics, in both roles. It is rounded up to a power of two. */
	unsigned int depth;
};

struct hardware_tally {
	unsigned int acks;	 /* that it sent */
	unsigned int most_reads; /* that were outstanding at once, in either role */
	unsigned int most_psns;	 /* that it had in flight */
	unsigned int completed;	 /* of its requests */
};

extern struct hardware_tally hardware_tally;

/* Call it after story_begin. */
void hardware_begin(struct hardware_habits habits);
/* Receives are filled in order. Each begins where the message before it ended. */
void hardware_add_receives(unsigned int count);
/* A WRITE, a READ or a FETCH_AND_ADD of 1, with the same offset in both buffers. */
void hardware_post(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
