/* SPDX-License-Identifier: BSD-3-Clause */
#include "scenes.h"

#include "nic.h"

#define DEPTH 256
#define RING 1024
#define ROUND_NS 500

static void
connect_stream(struct scene_stream *stream, struct sim_host *client, struct sim_host *server,
	       enum ibv_wr_opcode opcode)
{
	struct sim_options options = sim_defaults();
	struct sim_buffer *local = sim_buffer(client, SIM_MAPPED, SCENE_MESSAGE);
	struct sim_buffer *remote = sim_buffer(server, SIM_MAPPED, SCENE_MESSAGE);
	bool reads = opcode == IBV_WR_RDMA_READ;

	options.attr.path_mtu = IBV_MTU_4096;
	options.depth = DEPTH;
	*stream = (struct scene_stream){
		.pair = sim_connect(client, server, &options),
		.source = reads ? remote : local,
		.sink = reads ? local : remote,
		.request = {.opcode = opcode,
			    .local = {sim_piece(local, 0, SCENE_MESSAGE)},
			    .remote = sim_piece(remote, 0, SCENE_MESSAGE)},
	};
	memcpy(stream->sink->model, stream->source->model, SCENE_MESSAGE);
}

void
scene_start(struct scene_stream *stream, struct sim_host *client, struct sim_host *server,
	    enum ibv_wr_opcode opcode)
{
	connect_stream(stream, client, server, opcode);
	for (int i = 0; i < DEPTH; i++)
		sim_post(stream->pair.a, &stream->request);
}

static void
refill(struct scene_stream *stream)
{
	struct crag_cqe cqe;

	while (sim_poll(stream->pair.a->send_cq, &cqe)) {
		stream->failed |= cqe.status != IBV_WC_SUCCESS;
		if (!stream->failed) {
			stream->completed++;
			sim_post(stream->pair.a, &stream->request);
		}
	}
}

static double
share_of(double messages, uint64_t ns, double gbps)
{
	return messages * SCENE_MESSAGE * 8 / (double)ns / gbps;
}

/* What the end that has the data has sent. */
static uint64_t
data_frames(const struct scene_stream *stream)
{
	bool reads = stream->request.opcode == IBV_WR_RDMA_READ;

	return (reads ? stream->pair.b : stream->pair.a)->qp.tx.packets;
}

struct scene_result
scene_run(struct scene_stream *streams, unsigned int count, uint64_t ns, double gbps)
{
	struct scene_stream *stream, *end = streams + count;
	struct scene_result result = {0};
	double sum = 0, squares = 0, frames = 0;

	for (stream = streams; stream < end; stream++) {
		stream->completed = 0;
		frames -= (double)data_frames(stream);
	}
	for (uint64_t until = sim.now + ns; sim.now < until;) {
		sim_run(8 * SIM_US);
		for (stream = streams; stream < end; stream++)
			refill(stream);
	}
	for (stream = streams; stream < end; stream++) {
		sum += stream->completed;
		squares += (double)stream->completed * stream->completed;
		frames += (double)data_frames(stream);
		result.failed += stream->failed;
		if (stream->completed)
			sim_buffer_check(stream->sink, 0, SCENE_MESSAGE);
	}
	if (sum > 0) {
		result.share = share_of(sum, ns, gbps);
		result.fairness = sum * sum / count / squares;
		result.sent = frames * CRAG_MAX_MTU / SCENE_MESSAGE / sum;
	}
	return result;
}

void
scene_congestible(void)
{
	sim.network.buffer = 4 << 20;
	sim.network.mark_from = 400 << 10;
	sim.network.mark_all = 1600 << 10;
	sim.network.mark_chance = 0.2;
}

static struct sim_host *
make_host(bool dcqcn)
{
	struct sim_host *host = sim_host(1);

	host->shared.congestion.dcqcn = dcqcn;
	host->shared.congestion.rate.line = sim.network.gbps * 1000000;
	return host;
}

struct scene_result
scene_incast(unsigned int senders, enum ibv_wr_opcode opcode, bool dcqcn, uint64_t ns)
{
	struct scene_stream *streams = sim_alloc(senders * sizeof(*streams), NULL);
	struct sim_host *receiver = make_host(dcqcn);

	scene_congestible();
	for (unsigned int i = 0; i < senders; i++) {
		if (opcode == IBV_WR_RDMA_READ)
			scene_start(&streams[i], receiver, make_host(dcqcn), opcode);
		else
			scene_start(&streams[i], make_host(dcqcn), receiver, opcode);
	}
	return scene_run(streams, senders, ns, sim.network.gbps);
}

static double
gbps_of(uint32_t frame_ns)
{
	return CRAG_MAX_MTU * 8.0 / frame_ns;
}

struct scene_result
scene_outrun(bool dcqcn, uint64_t ns)
{
	struct sim_host *engine = make_host(dcqcn);
	struct scene_stream stream;

	engine->ring = RING;
	engine->frame_ns = 2 * CRAG_MAX_MTU * 8 / sim.network.gbps;
	connect_stream(&stream, sim_host(1), engine, IBV_WR_RDMA_WRITE);
	sim_nic(stream.pair.a, stream.sink, stream.source->bytes);
	sim_run(ns);
	sim_buffer_check(stream.sink, 0, SCENE_MESSAGE);

	double messages = (double)sim_counter(engine, rx_write_requests);
	double frames = (double)(sim.tally.sent - stream.pair.b->qp.tx.packets);

	return (struct scene_result){
		.share = share_of(messages, ns, gbps_of(engine->frame_ns)),
		.fairness = 1,
		.sent = frames * CRAG_MAX_MTU / SCENE_MESSAGE / messages,
		.failed = stream.pair.b->qp.state == IBV_QPS_ERR,
	};
}

struct scene_result
scene_loss(enum ibv_wr_opcode opcode, double loss, uint32_t send_ns, uint32_t receive_ns,
	   uint64_t ns)
{
	struct sim_host *client = sim_host(1), *server = sim_host(1);
	bool reads = opcode == IBV_WR_RDMA_READ;
	struct scene_stream stream;

	sim.network = (struct sim_network){.delay = SIM_US, .gbps = 10000, .loss = loss};
	client->ring = server->ring = RING;
	client->round_ns = server->round_ns = ROUND_NS;
	client->frame_ns = reads ? receive_ns : send_ns;
	server->frame_ns = reads ? send_ns : receive_ns;
	scene_start(&stream, client, server, opcode);
	return scene_run(&stream, 1, ns, gbps_of(send_ns > receive_ns ? send_ns : receive_ns));
}

struct scene_result
scene_unmarked_incast(unsigned int senders, enum ibv_wr_opcode opcode, uint64_t ns)
{
	sim.selective = true;
	return scene_incast(senders, opcode, false, ns);
}

struct scene_result
scene_beside_dcqcn(uint64_t ns, double *own)
{
	struct scene_stream streams[2];

	scene_congestible();
	sim.selective = true;

	struct sim_host *receiver = make_host(true);

	scene_start(&streams[0], make_host(true), receiver, IBV_WR_RDMA_WRITE);
	connect_stream(&streams[1], sim_host(1), receiver, IBV_WR_RDMA_WRITE);
	sim_nic(streams[1].pair.a, streams[1].sink, streams[1].source->bytes);

	struct scene_result result = scene_run(streams, 1, ns, sim.network.gbps);

	sim_buffer_check(streams[1].sink, 0, SCENE_MESSAGE);
	*own = result.share;
	result.share =
		share_of((double)sim_counter(receiver, rx_write_requests), ns, sim.network.gbps);
	return result;
}

struct scene_result
scene_path(enum ibv_wr_opcode opcode, uint64_t ns)
{
	struct scene_stream stream;

	sim.selective = true;
	scene_start(&stream, make_host(true), make_host(true), opcode);
	scene_run(&stream, 1, 20 * sim.network.delay + SIM_MS, sim.network.gbps);
	return scene_run(&stream, 1, ns, sim.network.gbps);
}
