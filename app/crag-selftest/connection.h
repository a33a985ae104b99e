/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The test's RC connection, through rdma_cm. It works on any RDMA device. One thread uses each.
 *
 * The peer can reach only the connection's own buffer. A listener registers that once a request
 * has shown the key, and takes no request after it.
 */
#pragma once

#include <rdma/rdma_cma.h>

#include "abi/cm.h"
#include "batch.h"
#include "failure.h"

#define KEY_MAX 32

struct connection_options {
	const char *key;
	double timeout; /* in seconds */
	bool shared_memory;
};

#define MESSAGE_WORDS 6

struct connection {
	struct connection_options options;
	struct failure failure;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener, *id;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq, *receive_cq;
	struct ibv_mr *buffer_mr, *message_mr;
	uint64_t *buffer;
	int file; /* of a shared buffer */
	bool is_listener;
	uint32_t messages[2][MESSAGE_WORDS]; /* outgoing and incoming */
	uint64_t peer_buffer;
	uint32_t peer_key;
	bool has_atomics; /* both ends do */
};

/* All that return false have filled in `failure`. Close a connection even if it failed to open. */
bool connection_dial(struct connection *connection, const union crag_cm_address *source,
		     const union crag_cm_address *peer);
bool connection_listen(struct connection *connection, const union crag_cm_address *address);
/* It also returns false, with no failure, if no request with the key has come by then. */
bool connection_accept(struct connection *connection, double seconds);
void connection_close(struct connection *connection);

bool connection_post_receive(struct connection *connection, struct ibv_sge piece);
/* Posts the receive for a message. A listener's first is posted when it accepts. */
bool connection_expect_message(struct connection *connection);

/* The place of one of a batch's messages in the buffer. */
static inline struct ibv_sge
connection_piece(const struct connection *connection, const struct batch *batch, uint32_t index)
{
	return (struct ibv_sge){(uintptr_t)connection->buffer + (size_t)index * batch->size,
				batch->size, connection->buffer_mr->lkey};
}
