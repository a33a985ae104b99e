/* SPDX-License-Identifier: BSD-3-Clause */
/* Hosts, whose workers are driven in rounds as an engine drives its own. */
#include <stdlib.h>

#include "roce/sched/invariants.h"
#include "roce/sched/wait.h"
#include "roce/selective/selective.h"
#include "sim.h"

#define ROUND_NS SIM_US
#define IDLE_NS (8 * SIM_US)
/* A port takes no more frames while it holds this much to send. */
#define PORT_QUEUE_NS (2 * SIM_US)

static uint8_t blanks[CRAG_BURST][CRAG_MAX_FRAME];

static void
keep_frame(void *buffer)
{
	((struct sim_frame *)buffer)->kept++;
}

static void
release_frame(void *buffer)
{
	struct sim_frame *frame = buffer;

	if (!frame->kept--)
		free(frame);
}

static const struct crag_buffer_ops frame_ops = {keep_frame, release_frame};

static void
release_host(void *memory)
{
	struct sim_host *host = memory;

	for (struct sim_frame *frame; (frame = TAILQ_FIRST(&host->inbox)); free(frame))
		TAILQ_REMOVE(&host->inbox, frame, link);
	crag_shared_free(&host->shared);
}

static void
make_numbers_repeatable(struct crag_table *table)
{
	table->scattered = false;
	table->next = sim_random();
}

static void
give_address(struct sim_host *host, uint8_t number)
{
	struct crag_listeners *own = sim_alloc(sizeof(*own) + sizeof(*own->list), NULL);

	host->gid = sim.ipv6 ? (struct crag_gid){{0x20, 0x01, 0x0d, 0xb8, [15] = number}}
			     : crag_gid_from_ipv4((uint8_t[]){192, 0, 2, number});
	host->hop.word = crag_hop_word(CRAG_HOP_READY, (uint8_t[6]){2, [5] = number});
	own->own = own->count = 1;
	own->list[0] = (struct crag_listener){.gid = host->gid, .vlan = CRAG_NO_VLAN};
	host->shared.listeners = own;
}

struct sim_host *
sim_host(unsigned int workers)
{
	struct sim_host *host = sim_alloc(sizeof(*host), release_host);

	sim_check(sim.host_count < SIM_MAX_HOSTS && workers <= SIM_MAX_WORKERS);
	sim_equal(crag_shared_init(&host->shared, -1), 0);
	make_numbers_repeatable(&host->shared.keys);
	make_numbers_repeatable(&host->shared.qps);
	make_numbers_repeatable(&host->shared.srqs);
	make_numbers_repeatable(&host->shared.ahs);
	host->shared.congestion.selective_repeat = sim.selective;
	host->shared.mtu = CRAG_MAX_MTU;
	host->space.claims = &host->claims;
	TAILQ_INIT(&host->inbox);
	sim.hosts[sim.host_count++] = host;
	give_address(host, sim.host_count);
	while (workers--) {
		struct crag_worker *worker = sim_alloc(sizeof(*worker), NULL);

		crag_worker_init(worker, &host->shared, sim.now);
		crag_selective_allow_buffers(
			worker, &frame_ops,
			sim_alloc(SIM_SPARE_BUFFERS * sizeof(struct crag_held), NULL),
			SIM_SPARE_BUFFERS);
		worker->sr.has_core = true;
		for (int i = 0; i < CRAG_BURST; i++)
			worker->burst.frames[i].bytes = blanks[i];
	}
	return host;
}

/* A short frame costs a tenth of a full one. */
static void
spend(struct sim_host *host, uint32_t length)
{
	host->paused_until += host->frame_ns / 10 + host->frame_ns * 9 / 10 * length / CRAG_MAX_MTU;
}

/* Drops what has come while the ring was full, and returns how many frames are in it. */
static unsigned int
fill_ring(struct sim_host *host)
{
	unsigned int waiting = 0;

	for (struct sim_frame *frame = TAILQ_FIRST(&host->inbox), *next;
	     frame && frame->due <= sim.now; frame = next) {
		next = TAILQ_NEXT(frame, link);
		if (waiting < host->ring) {
			waiting++;
			continue;
		}
		TAILQ_REMOVE(&host->inbox, frame, link);
		free(frame);
		sim.tally.overflowed++;
	}
	return waiting;
}

/*
 * Takes the first frame or a train of frames, and returns how many. The worker on which a packet
 * lands passes it on if it is not its own.
 */
static unsigned int
take_frames(struct sim_host *host, struct sim_frame **frames, unsigned int count)
{
	struct crag_train train;
	struct crag_packet *packet = &train.packet;

	if (crag_packet_parse(frames[0]->bytes, frames[0]->length, packet) != CRAG_PARSE_ROCE)
		return 1;

	struct crag_worker *worker =
		host->shared
			.workers[host->rss ? sim_flow_hash(packet) % host->shared.worker_count : 0];

	crag_train_begin(&train);
	for (unsigned int i = 1; i < count && frames[i]->length == frames[0]->length; i++)
		if (!crag_train_extend(&train, frames[i]->bytes + (packet->l3 - frames[0]->bytes)))
			break;
	if (train.count > 1)
		crag_worker_receive_train(worker, &train);
	if (train.taken)
		return train.taken;
	packet->buffer = frames[0];
	while ((worker = crag_worker_receive(worker, packet))) {
		packet->handed_over = true;
		host->handed_over++;
	}
	return 1;
}

/* Returns whether it has delivered held packets. */
static bool
receive(struct sim_host *host)
{
	struct sim_frame *frames[CRAG_BURST], *frame;
	unsigned int count = 0;
	bool worked = false;

	if (host->ring)
		crag_worker_set_pressure(host->shared.workers[0],
					 fill_ring(host) > CRAG_BURST + host->ring / 2
						 ? CRAG_PRESSURE_HIGH
						 : CRAG_PRESSURE_NONE);
	while (count < CRAG_BURST && (frame = TAILQ_FIRST(&host->inbox)) && frame->due <= sim.now) {
		TAILQ_REMOVE(&host->inbox, frame, link);
		frames[count++] = frame;
		spend(host, frame->length);
	}
	for (unsigned int i = 0; i < count;)
		i += take_frames(host, frames + i, count - i);
	for (unsigned int i = 0; i < host->shared.worker_count; i++)
		crag_worker_settle(host->shared.workers[i]);
	while (count)
		release_frame(frames[--count]);
	for (unsigned int i = 0; i < host->shared.worker_count; i++)
		if (!TAILQ_EMPTY(&host->shared.workers[i]->sr.ready))
			worked |= crag_worker_deliver_held(host->shared.workers[i]);
	return worked;
}

/* Returns whether the worker had work, or has some left. */
static bool
transmit(struct sim_host *host, struct crag_worker *worker)
{
	struct crag_burst *burst = &worker->burst;

	burst->room = host->sending_until > sim.now + PORT_QUEUE_NS ? 0 : CRAG_BURST;
	crag_worker_doorbell(worker, &host->bells[worker->index]);
	crag_worker_transmit(worker);
	for (unsigned int i = 0; i < burst->count; i++)
		spend(host, burst->frames[i].length);
	/* The burst leaves when it is complete. */
	if (burst->count && host->sending_until < host->paused_until)
		host->sending_until = host->paused_until;
	for (unsigned int i = 0; i < burst->count; i++)
		if (burst->frames[i].egress & CRAG_EGRESS_WIRE)
			sim_network_send(host, burst->frames[i].bytes, burst->frames[i].length);

	bool worked =
		burst->count || worker->runnable || (worker->stall_count && !host->client_stopped);

	burst->count = burst->room = 0;
	return worked;
}

static void
check_invariants(const struct sim_host *host)
{
	for (unsigned int i = 0; i < host->shared.worker_count; i++) {
		const char *broken = crag_worker_check(host->shared.workers[i]);

		sim_assert(!broken, "worker %u breaks the rule %s", i, broken);
	}
	for (const struct sim_qp *end = host->newest_qp; end; end = end->older) {
		const char *broken = crag_qp_check(&end->qp);

		sim_assert(!broken, "QP %u (%s) breaks the rule %s", end->qp.entry.number,
			   crag_qp_wait_name(crag_qp_wait(&end->qp)), broken);
	}
}

static bool
run_host(struct sim_host *host)
{
	unsigned int count = host->shared.worker_count;
	bool worked;

	if (host->run) {
		host->run(host);
		return true;
	}
	host->paused_until = sim.now + host->round_ns;
	for (unsigned int i = 0; i < count; i++)
		crag_worker_begin(host->shared.workers[i], sim.now);
	if (host->space.relays && !host->client_stopped)
		sim_serve_relay(host, sim_below(64));
	worked = receive(host);
	/* The workers share the port, so none may always be the first to fill it. */
	for (unsigned int i = 0, first = sim_below(count); i < count; i++)
		worked |= transmit(host, host->shared.workers[(first + i) % count]);
	check_invariants(host);
	return worked;
}

void
sim_step(void)
{
	bool busy = false;

	/* The first to send gets the last of the buffer, so that may not always be the same. */
	for (unsigned int i = 0, first = sim.network.buffer ? sim_below(sim.host_count) : 0;
	     i < sim.host_count; i++) {
		struct sim_host *host = sim.hosts[(first + i) % sim.host_count];
		const struct sim_frame *next;

		if (host->paused_until > sim.now) {
			busy |= host->frame_ns != 0;
			continue;
		}
		next = TAILQ_FIRST(&host->inbox);
		busy |= next && next->due < sim.now + IDLE_NS;
		busy |= run_host(host);
	}
	busy |= sim_network_run();
	sim.now += busy ? ROUND_NS : IDLE_NS;
}

void
sim_run(uint64_t ns)
{
	for (uint64_t end = sim.now + ns; sim.now < end;)
		sim_step();
}

uint64_t
sim_counter_sum(const struct sim_host *host, enum crag_counter which)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < sim.host_count; i++) {
		const struct crag_shared *shared = &sim.hosts[i]->shared;

		for (unsigned int w = 0;
		     (!host || host == sim.hosts[i]) && w < shared->worker_count; w++)
			sum += shared->workers[w]->counters.value[which];
	}
	return sum;
}
