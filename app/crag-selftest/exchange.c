/* SPDX-License-Identifier: BSD-3-Clause */
#include "exchange.h"

#include <poll.h>
#include <sched.h>
#include <string.h>

#include "clock.h"
#include "device.h"

/* After this long a wait is for a peer in trouble, and no longer worth a core. */
#define SPIN_SECONDS 0.02
#define NAP_NS 100000

/* Any event on an established connection means its end. */
static bool
nap_shows_end(const struct connection *connection)
{
	return ppoll(&(struct pollfd){connection->channel->fd, POLLIN, 0}, 1,
		     &(struct timespec){.tv_nsec = NAP_NS}, NULL) > 0;
}

bool
exchange_await(struct connection *connection, struct ibv_cq *cq, struct ibv_wc *completion)
{
	struct failure *failure = &connection->failure;
	double start = clock_seconds(), limit = device_timeout + 2 * connection->options.timeout;
	bool is_timed = !connection->is_listener && cq == connection->send_cq, ended = false;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, completion))) {
		double waited = clock_seconds() - start;

		if (ended)
			return failure_set(failure, FAILURE_PEER_GONE, "the connection was ended");
		if (waited > limit)
			return failure_set(failure, FAILURE_PEER_GONE, "nothing completed for %g s",
					   limit);
		if (is_timed && waited < SPIN_SECONDS)
			sched_yield();
		else
			ended = nap_shows_end(connection);
	}
	failure->code = count < 0 ? IBV_WC_GENERAL_ERR : (int)completion->status;
	return !failure->code ||
	       failure_set(failure, FAILURE_COMPLETION, "a %s completed with \"%s\"",
			   cq == connection->send_cq ? "request" : "receive",
			   ibv_wc_status_str(failure->code));
}

bool
exchange_post(struct connection *connection, struct ibv_send_wr *list)
{
	struct ibv_send_wr *bad;
	struct ibv_wc completion;
	int err = ibv_post_send(connection->id->qp, list, &bad);

	if (err)
		return failure_set(&connection->failure, FAILURE_COMPLETION,
				   "ibv_post_send failed (%s)", strerror(err));
	return exchange_await(connection, connection->send_cq, &completion);
}

bool
exchange_say(struct connection *connection, const struct message *message)
{
	const struct batch *batch = &message->batch;
	const uint32_t words[MESSAGE_WORDS] = {message->kind, batch->operation, batch->size,
					       batch->count,  batch->seed,	message->wrong_at};
	struct ibv_sge piece = {(uintptr_t)connection->messages[0], sizeof(words),
				connection->message_mr->lkey};

	for (int i = 0; i < MESSAGE_WORDS; i++)
		connection->messages[0][i] = htobe32(words[i]);
	return connection_expect_message(connection) &&
	       exchange_post(connection, &(struct ibv_send_wr){.sg_list = &piece,
							       .num_sge = 1,
							       .opcode = IBV_WR_SEND,
							       .send_flags = IBV_SEND_SIGNALED});
}

bool
exchange_hear(struct connection *connection, struct message *message)
{
	uint32_t words[MESSAGE_WORDS];
	struct ibv_wc completion;

	if (!exchange_await(connection, connection->receive_cq, &completion))
		return false;
	for (int i = 0; i < MESSAGE_WORDS; i++)
		words[i] = be32toh(connection->messages[1][i]);
	*message = (struct message){words[0], {words[1], words[2], words[3], words[4]}, words[5]};
	return (completion.byte_len == sizeof(words) && words[0] <= MESSAGE_END &&
		batch_is_valid(&message->batch)) ||
	       failure_set(&connection->failure, FAILURE_WRONG_DATA,
			   "the peer's message is not valid");
}
