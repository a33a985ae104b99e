/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The load. It runs between the two halves of each of the engine's rounds, and posts and polls as
 * any client does. The leading end makes the requests; the other replies, or just keeps receives
 * posted.
 */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "control/loop.h"
#include "perf.h"

#define POLL_BATCH 32
#define MAX_SAMPLES (1u << 20)
/* How long after its time a run may take to drain. */
#define PATIENCE_SECONDS 60

struct load {
	struct crag_hook hook;
	struct crag_engines *engines;
	struct perf_end *end;
	sem_t ended;
	_Atomic bool peer_done;
	bool ping_pong;
	uint32_t batch;
	bool failed;
	bool my_turn;
	uint64_t duration;
	uint64_t began;
	uint64_t now;	/* since `began` */
	uint64_t asked; /* when the ping left */
	uint64_t messages;
	uint32_t in_flight;
	uint32_t next_qp;
	uint32_t awaited_qp;
	uint32_t sample_count;
	uint32_t *samples; /* round trips in nanoseconds: the latest MAX_SAMPLES */
};

/*
 * Makes a slot's first byte right only once the latest message for it has arrived. Several QPs
 * promise no order between their messages, so they all carry the same.
 */
static void
stamp(struct perf_end *end, uint32_t slot)
{
	size_t offset = perf_slot_offset(end, slot);

	end->stamps[slot] = end->options->qps > 1 ? 1 : end->stamps[slot] % UINT8_MAX + 1;
	if (end->options->op == PERF_READ)
		end->incoming[offset] = 0;
	else
		end->outgoing[offset] = end->stamps[slot];
}

/* Posts a batch on the next QP, if the window has room. Only its last request is signalled. */
static bool
post_batch(struct load *load)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_SEND};
	struct perf_end *end = load->end;
	struct perf_qp *qp = &end->qps[load->next_qp];
	uint32_t count = load->batch;

	if (load->in_flight + count > end->window || qp->in_flight + count > end->depth)
		return false;

	bool reads = end->options->op == PERF_READ;
	size_t half = end->incoming - end->outgoing;
	struct ibv_send_wr list[count], *bad;
	struct ibv_sge pieces[count];

	for (uint32_t i = 0; i < count; i++) {
		uint32_t slot = (load->next_qp + qp->sends++) % end->slots;
		size_t offset = perf_slot_offset(end, slot);
		struct ibv_send_wr *wr = &list[i];

		stamp(end, slot);
		pieces[i] = (struct ibv_sge){(uintptr_t)end->outgoing + (reads ? half : 0) + offset,
					     end->options->size, end->mr->lkey};
		wr->wr_id = load->next_qp;
		wr->next = i + 1 < count ? wr + 1 : NULL;
		wr->sg_list = &pieces[i];
		wr->num_sge = 1;
		wr->opcode = opcodes[end->options->op];
		wr->send_flags = wr->next ? 0 : IBV_SEND_SIGNALED;
		wr->wr.rdma.remote_addr = end->remote_outgoing + (reads ? 0 : half) + offset;
		wr->wr.rdma.rkey = end->rkey;
	}

	int err = ibv_post_send(qp->qp, list, &bad);

	if (err) {
		crag_log("cannot post a request: %s", strerror(err));
		load->failed = true;
		return false;
	}
	qp->in_flight += count;
	load->in_flight += count;
	load->next_qp = (load->next_qp + 1) % end->options->qps;
	return true;
}

/* The other end's move in the ping-pong has arrived. */
static void
take_turn(struct load *load)
{
	load->my_turn = true;
	if (load->end->leads) {
		uint64_t ns = crag_clock_ns(CLOCK_MONOTONIC) - load->asked;

		load->samples[load->sample_count++ % MAX_SAMPLES] =
			ns < UINT32_MAX ? ns : UINT32_MAX;
	}
}

static void
take_send(struct load *load, const struct ibv_wc *wc)
{
	struct perf_end *end = load->end;

	end->qps[wc->wr_id].in_flight -= load->batch;
	load->in_flight -= load->batch;
	load->messages += load->batch;
	if (load->ping_pong && end->options->op == PERF_READ)
		take_turn(load);
}

static int
poll_completions(struct load *load)
{
	struct perf_end *end = load->end;
	struct ibv_wc wcs[POLL_BATCH];
	int count = ibv_poll_cq(end->cq, POLL_BATCH, wcs);
	uint32_t received = 0;

	for (int i = 0; i < count && !load->failed; i++) {
		const struct ibv_wc *wc = &wcs[i];

		if (wc->status ||
		    (wc->opcode == IBV_WC_RECV && wc->byte_len != end->options->size)) {
			crag_log("a request failed: %s",
				 wc->status ? ibv_wc_status_str(wc->status) : "wrong length");
			load->failed = true;
		} else if (wc->opcode != IBV_WC_RECV) {
			take_send(load, wc);
		} else if (i + 1 < count && wc[1].opcode == IBV_WC_RECV &&
			   wc[1].wr_id == wc->wr_id) {
			received++;
		} else {
			if (load->ping_pong)
				take_turn(load);
			load->failed = !perf_end_post_receives(end, wc->wr_id, received + 1);
			received = 0;
		}
	}
	return count;
}

/* As ib_write_lat does, this watches the last byte of the message that is due. */
static void
poll_memory(struct load *load)
{
	struct perf_end *end = load->end;
	struct perf_qp *qp = &end->qps[load->awaited_qp];
	uint32_t slot = (load->awaited_qp + qp->receives) % end->slots;
	uint8_t *last = end->incoming + perf_slot_offset(end, slot + 1) - 1;

	if (!__atomic_load_n(last, __ATOMIC_ACQUIRE))
		return;
	*last = 0;
	qp->receives++;
	load->awaited_qp = (load->awaited_qp + 1) % end->options->qps;
	take_turn(load);
}

static bool
run_round(struct crag_hook *hook, uint64_t now)
{
	struct load *load = CRAG_CONTAINER(hook, struct load, hook);
	const struct perf_options *options = load->end->options;
	bool leads = load->end->leads;
	/* Read before the poll, so that the last poll sees all that the leader has completed. */
	bool over = load->peer_done;

	if (!load->began)
		load->began = now;
	load->now = now - load->began;
	if (leads)
		over = load->now >= load->duration;

	int polled = poll_completions(load);

	if (load->ping_pong && options->op == PERF_WRITE && !load->my_turn)
		poll_memory(load);
	if (!load->ping_pong) {
		while (leads && !over && post_batch(load))
			;
	} else if (load->my_turn && !over) {
		if (leads)
			load->asked = crag_clock_ns(CLOCK_MONOTONIC);
		load->my_turn = !post_batch(load);
	}
	if (load->failed || (over && !polled && !load->in_flight && load->my_turn == leads)) {
		crag_engines_set_hook(load->engines, NULL);
		sem_post(&load->ended);
	}
	return true;
}

static int
compare_samples(const void *a, const void *b)
{
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return (x > y) - (x < y);
}

static bool
await_end(struct load *load, double seconds)
{
	struct timespec limit = {.tv_sec = time(NULL) + (time_t)seconds + PATIENCE_SECONDS};

	if (!TEMP_FAILURE_RETRY(sem_timedwait(&load->ended, &limit)))
		return !load->failed;
	crag_log("the traffic has stalled");
	return false;
}

bool
perf_load(struct perf_end *end, struct crag_engines *engines, bool ping_pong, double seconds,
	  struct perf_result *result)
{
	/* Static, since after a failure the engine may go on calling the hook. */
	static uint32_t samples[MAX_SAMPLES];
	static struct load load;
	char token = 0;

	load = (struct load){
		.hook = {run_round},
		.engines = engines,
		.end = end,
		.ping_pong = ping_pong,
		.batch = ping_pong ? 1 : end->batch,
		.my_turn = end->leads,
		.duration = (uint64_t)(seconds * 1e9) + 1,
		.samples = samples,
	};
	memset(samples, 0, sizeof(samples));
	sem_init(&load.ended, 0, 0);
	if (!perf_end_swap(end, &token, &token, 1))
		return false;
	crag_engines_set_hook(engines, &load.hook);
	if ((end->leads && !await_end(&load, seconds)) || !perf_end_swap(end, &token, &token, 1))
		return false;
	load.peer_done = true;
	if (!end->leads)
		return await_end(&load, 0);

	uint32_t count = load.sample_count < MAX_SAMPLES ? load.sample_count : MAX_SAMPLES;

	qsort(samples, count, sizeof(*samples), compare_samples);

	uint32_t median = samples[count / 2];

	result->messages = load.messages;
	result->ns = load.now;
	if (ping_pong)
		result->usec = median / 2e3;
	return true;
}
