/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client and two engines as threads of one process, where ThreadSanitizer sees both sides of the
 * work queues, the doorbells, a shared CQ and the relay. Engine n runs worker n of both simulated
 * hosts.
 */
#include <pthread.h>
#include <sched.h>

#include "sim.h"

#define ENGINES 2
/* More than an engine watches, so that doorbells ring. */
#define QPS (ENGINES * (CRAG_WATCHED_QPS + 4))
#define DEPTH 4
#define ROUNDS 200
#define SIZE 64

static struct sim_host *a, *b;
static atomic_bool done;

static void
carry(struct sim_host *from, struct sim_host *to, unsigned int engine)
{
	struct crag_worker *sender = from->shared.workers[engine],
			   *receiver = to->shared.workers[engine];
	struct crag_burst *burst = &sender->burst;
	struct crag_packet packet;

	burst->room = CRAG_BURST;
	crag_worker_doorbell(sender, &from->bells[engine]);
	crag_worker_transmit(sender);
	for (unsigned int i = 0; i < burst->count; i++)
		if (crag_packet_parse(burst->frames[i].bytes, burst->frames[i].length, &packet) ==
		    CRAG_PARSE_ROCE)
			crag_worker_receive(receiver, &packet);
	crag_worker_settle(receiver);
	burst->count = burst->room = 0;
}

static void *
run_engine(void *argument)
{
	static uint8_t frames[ENGINES][CRAG_BURST][CRAG_MAX_FRAME];
	unsigned int engine = ((struct crag_worker *)argument)->index;

	for (int i = 0; i < CRAG_BURST; i++)
		a->shared.workers[engine]->burst.frames[i].bytes =
			b->shared.workers[engine]->burst.frames[i].bytes = frames[engine][i];
	/* Relaxed, or the flag would order what only the rings should. */
	while (!atomic_load_explicit(&done, memory_order_relaxed)) {
		carry(a, b, engine);
		carry(b, a, engine);
		sched_yield();
	}
	return NULL;
}

/* Unlike sim_post, it leaves the slot's `seq` alone until the end. */
static void
post_send(struct sim_qp *qp, struct crag_sge piece)
{
	struct crag_send_wqe *wqe = crag_ring_slot(&qp->qp.sq.ring, qp->posted);

	wqe->opcode = IBV_WR_SEND;
	wqe->flags = IBV_SEND_SIGNALED;
	wqe->num_sge = 1;
	*(struct crag_sge *)(wqe + 1) = piece;
	sim_publish(qp);
}

static void
await_completion(struct sim_cq *cq)
{
	struct crag_cqe cqe;

	while (!sim_poll(cq, &cqe)) {
		sim_serve_relay(b, UINT32_MAX);
		sched_yield();
	}
	sim_equal(cqe.status, IBV_WC_SUCCESS);
}

static void
exchange(struct sim_pair *pairs, struct sim_buffer *source, struct sim_buffer *target)
{
	sim_fill(source->bytes, source->length);
	for (size_t i = 0; i < (size_t)QPS * DEPTH; i++) {
		struct crag_sge room = sim_piece(target, i * SIZE, SIZE);

		sim_post_receive(&pairs[i % QPS].b->receives, &room, 1);
		post_send(pairs[i % QPS].a, sim_piece(source, i * SIZE, SIZE));
	}
	for (size_t i = 0; i < (size_t)QPS * DEPTH; i++) {
		await_completion(pairs[i % QPS].b->receives.cq);
		sim_equal(memcmp(target->bytes + i * SIZE, source->bytes + i * SIZE, SIZE), 0);
	}
	for (int i = 0; i < QPS * DEPTH; i++)
		await_completion(pairs->a->send_cq);
}

int
main(void)
{
	const size_t length = (size_t)QPS * DEPTH * SIZE;
	struct sim_pair pairs[QPS];
	pthread_t engines[ENGINES];

	sim_begin(1);
	a = sim_host(ENGINES);
	b = sim_host(ENGINES);

	struct sim_buffer *source = sim_buffer(a, SIM_MAPPED, length);
	struct sim_buffer *targets[] = {sim_buffer(b, SIM_MAPPED, length),
					sim_buffer(b, SIM_RELAYED, length)};
	struct sim_options options = sim_defaults();

	options.depth = DEPTH;
	options.send_cq = sim_cq(128);
	options.send_cq->cq.sharing.shared = true;
	for (int i = 0; i < QPS; i++)
		pairs[i] = sim_connect(a, b, &options);
	for (int i = 0; i < ENGINES; i++)
		sim_equal(pthread_create(&engines[i], NULL, run_engine, a->shared.workers[i]), 0);
	for (int round = 0; round < ROUNDS; round++)
		exchange(pairs, source, targets[round % 2]);
	done = true;
	for (int i = 0; i < ENGINES; i++)
		pthread_join(engines[i], NULL);
	sim_check(b->space.relays->produced);
	sim_end();
	return 0;
}
