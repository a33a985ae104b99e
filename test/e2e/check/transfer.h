/* SPDX-License-Identifier: BSD-3-Clause */
/* One operation as one side sees it: its buffers, its requests, and what must come of them. */
#pragma once

#include "check/check.h"

/* Set in the wr_id of a receive. The rest is the transfer's place in its batch. */
#define RECEIVE_ID (0xecull << 56)

struct target {
	uint64_t addr;
	uint64_t rkey;
};

struct transfer {
	struct op op;
	uint64_t pattern;
	/* The requester's scatter list, or the responder's target. */
	struct buffer buffer;
	struct buffer receive;
	bool receive_used;
};

bool op_is_mine(const struct op *op);
bool op_takes_receive(const struct op *op);
bool op_has_target(const struct op *op);
/* The most that either side takes from its pool. */
size_t op_footprint(const struct link *link, const struct op *op);

/* Makes this the subject of any failure. */
void transfer_describe(const struct transfer *transfer);
/* If the operation follows another, that one must lie just before it in memory. */
void transfer_prepare(const struct link *link, struct transfer *transfer);
struct ibv_send_wr transfer_request(const struct link *link, struct transfer *transfer,
				    struct target target);
void transfer_posted(const struct transfer *transfer);
/* The requester's checks. `wc` is NULL where a later completion vouches for this request. */
void transfer_completed(const struct transfer *transfer, const struct ibv_wc *wc);
/* The responder's checks. The message came into the receive that was posted for `owner`. */
void transfer_received(const struct link *link, const struct transfer *transfer,
		       const struct transfer *owner, const struct ibv_wc *wc);
void transfer_expect_target(const struct transfer *transfer);
/* Waits for a WRITE's last byte without a verbs call; all the others must be there by then. */
void transfer_spin(const struct transfer *transfer);
