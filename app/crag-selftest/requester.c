/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that makes the requests, and times them. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "clock.h"
#include "exchange.h"
#include "roles.h"

#define LATENCY_SAMPLES 15

/* The small ones come first, so that a fault that depends on the size shows where it begins. */
static const uint32_t sizes[] = {0, 8, 1023, 4096, 65537, 1 << 20};

struct work {
	struct ibv_send_wr requests[BATCH_MAX_COUNT];
	struct ibv_sge pieces[BATCH_MAX_COUNT];
};

static void
build_request(const struct connection *connection, const struct batch *batch, uint32_t index,
	      struct work *work)
{
	const struct operation *operation = &operations[batch->operation];
	struct ibv_send_wr *request = &work->requests[index];
	uint64_t far = connection->peer_buffer + (uint64_t)index * batch->size;

	work->pieces[index] = connection_piece(connection, batch, index);
	*request = (struct ibv_send_wr){
		.next = request + 1,
		.sg_list = &work->pieces[index],
		.num_sge = batch->size != 0,
		.opcode = operation->opcode,
		.imm_data = htobe32(batch->seed + index),
		.wr.rdma = {far, connection->peer_key},
	};
	if (operation->is_atomic) {
		uint64_t word = batch_word(batch, index);

		request->wr.atomic.compare_add =
			operation->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? word : ~word - word;
		request->wr.atomic.swap = ~word;
		request->wr.atomic.rkey = connection->peer_key;
	}
}

static bool
ask(struct connection *connection, struct message *message)
{
	return exchange_say(connection, message) && exchange_hear(connection, message);
}

static bool
check(struct connection *connection, const struct batch *batch)
{
	struct message message = {MESSAGE_CHECK, *batch, BATCH_INTACT};
	uint32_t here = operations[batch->operation].fetches
				? batch_check(batch, connection->buffer, true)
				: BATCH_INTACT;

	if (here == BATCH_INTACT && !ask(connection, &message))
		return false;
	return (here == BATCH_INTACT && message.wrong_at == BATCH_INTACT) ||
	       failure_set(&connection->failure, FAILURE_WRONG_DATA,
			   "byte %u of the batch is wrong %s", MIN(here, message.wrong_at),
			   here == BATCH_INTACT ? "at the peer" : "here");
}

/* Posts the messages `together` at a time. Each such post adds an entry to `seconds`. */
static bool
run_batch(struct connection *connection, struct batch *batch, uint32_t together, double *seconds)
{
	static struct work work;

	batch->seed++;
	batch_fill(batch, connection->buffer, operations[batch->operation].fetches);
	for (uint32_t i = 0; i < batch->count; i++)
		build_request(connection, batch, i, &work);
	if (!ask(connection, &(struct message){MESSAGE_PREPARE, *batch, BATCH_INTACT}))
		return false;
	for (uint32_t first = 0; first < batch->count; first += together) {
		struct ibv_send_wr *last = &work.requests[first + together - 1];
		double start = clock_seconds();

		last->next = NULL;
		last->send_flags = IBV_SEND_SIGNALED;
		if (!exchange_post(connection, &work.requests[first]))
			return false;
		*seconds++ = clock_seconds() - start;
	}
	return check(connection, batch);
}

static int
by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static bool
measure(struct connection *connection, struct batch *batch, double seconds)
{
	uint32_t most = MIN(BATCH_MAX_COUNT, BATCH_MAX_BYTES / MAX(batch->size, 1));
	uint32_t samples = MIN(most, LATENCY_SAMPLES);
	double times[LATENCY_SAMPLES], busy = 0, messages = 0;

	batch->count = most;
	for (double end = clock_seconds() + seconds; !messages || clock_seconds() < end;) {
		double took = 0;

		if (!run_batch(connection, batch, most, &took))
			return false;
		busy += took;
		messages += most;
	}
	batch->count = samples;
	if (!run_batch(connection, batch, 1, times))
		return false;
	qsort(times, samples, sizeof(*times), by_value);
	printf("  %-13s %8u %9.0f %9.3f %11.0f %11.1f\n", operations[batch->operation].name,
	       batch->size, messages + samples, messages * batch->size * 8 / busy / 1e9,
	       messages / busy, times[samples / 2] * 1e6);
	fflush(stdout);
	return true;
}

bool
requester_run(struct connection *connection, double seconds)
{
	struct failure *failure = &connection->failure;
	struct batch batch = {0};

	printf("\n  %-13s %8s %9s %9s %11s %11s\n", "OPERATION", "BYTES", "CHECKED", "Gb/s",
	       "MESSAGES/s", "LATENCY us");
	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
		batch.size = sizes[i];
		for (batch.operation = 0; batch.operation < OPERATION_COUNT; batch.operation++) {
			const struct operation *operation = &operations[batch.operation];

			if (operation->is_atomic && batch.size != sizeof(uint64_t))
				continue;
			if (operation->is_atomic && !connection->has_atomics) {
				printf("  %-13s not run: the peer has no atomics\n",
				       operation->name);
			} else if (!measure(connection, &batch, seconds)) {
				struct failure inner = *failure;

				return failure_set(failure, inner.kind, "%s of %u bytes: %.400s",
						   operation->name, batch.size, inner.what);
			}
		}
	}
	/* Everything has passed, and the listener may leave before it acknowledges this. */
	exchange_say(connection, &(struct message){.kind = MESSAGE_END});
	failure->kind = FAILURE_NONE;
	return true;
}
