/* SPDX-License-Identifier: BSD-3-Clause */
/* Many QPs at once: all make progress, and none holds up another. */
#include <pthread.h>

#include "story.h"

#define SENDERS 8
#define DEPTH 128
#define MESSAGE (128 << 10)

static void
set_up(void)
{
	sim_begin(1);
}

TestSuite(load, .init = set_up, .fini = sim_end);

struct stream {
	struct sim_pair pair;
	struct sim_buffer *source, *sink;
	unsigned int completed;
};

static void
start_stream(struct stream *stream, struct sim_host *server, enum ibv_wr_opcode opcode)
{
	struct sim_options options = sim_defaults();
	struct sim_host *client = sim_host(1);
	struct sim_buffer *local = sim_buffer(client, SIM_MAPPED, MESSAGE);
	struct sim_buffer *remote = sim_buffer(server, SIM_MAPPED, MESSAGE);
	struct sim_request request = {.opcode = opcode,
				      .local = {sim_piece(local, 0, MESSAGE)},
				      .remote = sim_piece(remote, 0, MESSAGE)};
	bool reads = opcode == IBV_WR_RDMA_READ;

	options.attr.path_mtu = IBV_MTU_4096;
	*stream = (struct stream){sim_connect(client, server, &options), reads ? remote : local,
				  reads ? local : remote, 0};
	memcpy(stream->sink->model, stream->source->model, MESSAGE);
	for (int i = 0; i < DEPTH; i++) {
		sim_post(stream->pair.a, &request);
		sim_post_receive(&stream->pair.b->receives, &request.remote, 1);
	}
}

/* Returns the count of the stream that is furthest behind, and in `most` that of the leader. */
static unsigned int
poll_streams(struct stream *streams, unsigned int *most)
{
	unsigned int least = DEPTH;
	struct crag_cqe cqe;

	for (struct stream *stream = streams; stream < streams + SENDERS; stream++) {
		for (; sim_poll(stream->pair.a->send_cq, &cqe); stream->completed++)
			sim_equal(cqe.status, IBV_WC_SUCCESS);
		least = stream->completed < least ? stream->completed : least;
		*most = stream->completed > *most ? stream->completed : *most;
	}
	return least;
}

static void
eight_deep_streams_under_loss(enum ibv_wr_opcode opcode)
{
	struct sim_host *server = sim_host(1);
	struct stream streams[SENDERS];
	unsigned int least = 0, most = 0;

	sim.network.loss = 0.01;
	for (int i = 0; i < SENDERS; i++)
		start_stream(&streams[i], server, opcode);
	/* The server's link alone needs 11 ms for it all. */
	sim_await((least = poll_streams(streams, &most), most == DEPTH), 30 * SIM_MS);
	sim_assert(least > DEPTH / 3, "one stream has completed only %u messages", least);
	sim_await(poll_streams(streams, &most) == DEPTH, 15 * SIM_MS);
	sim_check(sim.tally.lost > 300);
	sim_equal(sim_counter(NULL, local_ack_timeout_err), 0);
	for (int i = 0; i < SENDERS; i++)
		sim_buffer_check(streams[i].sink, 0, MESSAGE);
}

Test(load, eight_senders_all_progress_under_loss)
{
	eight_deep_streams_under_loss(IBV_WR_SEND);
}

Test(load, eight_writers_all_progress_under_loss)
{
	eight_deep_streams_under_loss(IBV_WR_RDMA_WRITE);
}

Test(load, eight_readers_all_progress_under_loss)
{
	eight_deep_streams_under_loss(IBV_WR_RDMA_READ);
}

static uint64_t
time_writes(void)
{
	for (int i = 0; i < 64; i++)
		story_post(IBV_WR_RDMA_WRITE, 0, MESSAGE);
	return story_complete(64);
}

Test(load, endless_rnr_retries_do_not_slow_another_qp)
{
	struct sim_options options = sim_defaults();

	story_begin(&options, SIM_MAPPED);

	uint64_t alone = time_writes();
	struct sim_pair stuck = sim_connect(story.a->host, story.b->host, &options);
	struct sim_request send = story_request(IBV_WR_SEND, 0, MESSAGE);

	for (int i = 0; i < DEPTH; i++)
		sim_post(stuck.a, &send);
	sim_run(SIM_MS);

	uint64_t naks = sim_counter(NULL, rnr_nak_retry_err), beside = time_writes();

	sim_assert(beside < alone + alone / 50, "%lu ns, against %lu alone", beside, alone);
	sim_check(sim_counter(NULL, rnr_nak_retry_err) > naks + 10);
	sim_post_receive(&stuck.b->receives, &send.remote, 1);
	sim_expect(stuck.a->send_cq, IBV_WC_SUCCESS);
}

Test(load, more_idle_qps_than_a_worker_watches_all_wake)
{
	struct sim_host *a = sim_host(2), *b = sim_host(1);
	struct sim_options options = sim_defaults();
	struct sim_pair pairs[6 * CRAG_WATCHED_QPS];
	const unsigned int count = sizeof(pairs) / sizeof(*pairs);

	options.send_cq = sim_cq(8);
	options.send_cq->cq.sharing.shared = true;
	for (unsigned int i = 0; i < count; i++)
		pairs[i] = sim_connect(a, b, &options);
	for (int i = 0; i < 2000; i++) {
		struct sim_qp *qp = pairs[sim_below(count)].a;

		sim_post(qp, &(struct sim_request){.opcode = IBV_WR_RDMA_WRITE});
		sim_equal(sim_expect(options.send_cq, IBV_WC_SUCCESS).qp_num, qp->qp.entry.number);
	}
}

#define FEED 16384

/* Sends into the void, which an unreliable QP completes all the same. */
static void *
feed(void *argument)
{
	static uint8_t frames[2][CRAG_MAX_FRAME];
	struct crag_qp *qp = argument;
	struct crag_worker *worker = qp->worker;

	worker->burst.frames[0].bytes = frames[worker->index];
	worker->burst.room = 1;
	for (; qp->sq.retired != FEED; worker->burst.count = 0)
		crag_worker_transmit(worker);
	return NULL;
}

/* The one test with real threads, since only they can contend for the CQ's lock. */
Test(load, two_workers_feed_one_cq)
{
	struct sim_host *a = sim_host(2), *b = sim_host(1);
	struct sim_options options = sim_defaults();
	uint16_t completed[2] = {0};
	struct sim_qp *qps[2];
	pthread_t threads[2];
	struct crag_cqe cqe;

	options.type = IBV_QPT_UC;
	options.depth = FEED;
	options.send_cq = sim_cq(2 * FEED);
	options.send_cq->cq.sharing.shared = true;
	for (int i = 0; i < 2; i++) {
		qps[i] = sim_connect(a, b, &options).a;
		for (int n = 0; n < FEED; n++)
			sim_post(qps[i], &(struct sim_request){.opcode = IBV_WR_SEND});
	}
	sim_check(qps[0]->qp.worker != qps[1]->qp.worker);
	for (int i = 0; i < 2; i++)
		sim_equal(pthread_create(&threads[i], NULL, feed, &qps[i]->qp), 0);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	while (sim_poll(options.send_cq, &cqe)) {
		sim_equal(cqe.status, IBV_WC_SUCCESS);
		sim_equal(cqe.tag, completed[cqe.qp_num == qps[1]->qp.entry.number]++);
	}
	sim_check(completed[0] == FEED && completed[1] == FEED);
}
