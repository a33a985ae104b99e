/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions and messages on a connection. Only its thread may call these. */
#pragma once

#include "connection.h"

/* What the ends say to each other between batches. The listener answers all but the last. */
struct message {
	enum {
		MESSAGE_PREPARE,
		MESSAGE_CHECK,
		MESSAGE_END
	} kind;
	struct batch batch;
	uint32_t wrong_at; /* in the answer to a check */
};

/* Waits for the next completion, which must be a success. */
bool exchange_await(struct connection *connection, struct ibv_cq *cq, struct ibv_wc *completion);
/* Posts a list whose last request is signalled, and waits for that one. */
bool exchange_post(struct connection *connection, struct ibv_send_wr *list);

/* This also posts the receive for the peer's next message. */
bool exchange_say(struct connection *connection, const struct message *message);
bool exchange_hear(struct connection *connection, struct message *message);
