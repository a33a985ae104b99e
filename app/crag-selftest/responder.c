/* SPDX-License-Identifier: BSD-3-Clause */
/* The listener's end. */
#include "exchange.h"
#include "roles.h"

static bool
prepare(struct connection *connection, const struct batch *batch)
{
	const struct operation *operation = &operations[batch->operation];

	batch_fill(batch, connection->buffer, !operation->fetches);
	for (uint32_t i = 0; operation->takes_receive && i < batch->count; i++)
		if (!connection_post_receive(connection, connection_piece(connection, batch, i)))
			return false;
	return true;
}

/* A completion that is wrong counts as a wrong first byte of its message. */
static bool
take_receives(struct connection *connection, const struct batch *batch, uint32_t *wrong_at)
{
	const struct operation *operation = &operations[batch->operation];
	struct ibv_wc got;

	*wrong_at = BATCH_INTACT;
	for (uint32_t i = 0; operation->takes_receive && i < batch->count; i++) {
		if (!exchange_await(connection, connection->receive_cq, &got))
			return false;

		bool has_immediate = got.wc_flags & IBV_WC_WITH_IMM;

		if (*wrong_at == BATCH_INTACT &&
		    (got.byte_len != batch->size || has_immediate != operation->has_immediate ||
		     (has_immediate && be32toh(got.imm_data) != batch->seed + i)))
			*wrong_at = i * batch->size;
	}
	return true;
}

static bool
serve_batch(struct connection *connection, struct message *message)
{
	const struct batch batch = message->batch;
	const struct operation *operation = &operations[batch.operation];
	uint32_t wrong_at;

	if (!prepare(connection, &batch) || !exchange_say(connection, message) ||
	    !take_receives(connection, &batch, &wrong_at) || !exchange_hear(connection, message))
		return false;
	if (wrong_at == BATCH_INTACT)
		wrong_at = batch_check(&batch, connection->buffer, !operation->fetches);
	message->wrong_at = wrong_at;

	bool said = exchange_say(connection, message);

	return wrong_at == BATCH_INTACT
		       ? said
		       : failure_set(&connection->failure, FAILURE_WRONG_DATA,
				     "%s of %u bytes: byte %u of the batch is wrong here",
				     operation->name, batch.size, wrong_at);
}

bool
responder_run(struct connection *connection)
{
	struct message message;

	while (exchange_hear(connection, &message)) {
		if (message.kind == MESSAGE_END)
			return true;
		if (!serve_batch(connection, &message))
			break;
	}
	return false;
}
