/* SPDX-License-Identifier: BSD-3-Clause */
/* The network: a switch with a queue for each host, and links that take time and harm frames. */
#include <stdlib.h>

#include "roce/wire/ecn.h"
#include "sim.h"

/* The most that a frame falls behind, in one-way delays. */
#define STRAGGLE 8

struct crag_route
sim_route(const struct sim_host *from, const struct sim_host *to)
{
	struct crag_route route;

	crag_route_init(&route, &(struct crag_route_config){.source = from->gid,
							    .destination = to->gid,
							    .hop = &to->hop,
							    .vlan = CRAG_NO_VLAN,
							    .hop_limit = 64});
	return route;
}

static struct sim_frame *
enqueue(struct sim_frames *queue, const uint8_t *bytes, uint32_t length, uint64_t due)
{
	/* No larger than the frame, so that AddressSanitizer sees a read past its end. */
	struct sim_frame *frame = malloc(offsetof(struct sim_frame, bytes) + length);
	struct sim_frame *before = TAILQ_LAST(queue, sim_frames);

	sim_check(frame);
	frame->due = due;
	frame->length = length;
	frame->kept = 0;
	memcpy(frame->bytes, bytes, length);
	while (before && before->due > due)
		before = TAILQ_PREV(before, sim_frames, link);
	if (before)
		TAILQ_INSERT_AFTER(queue, before, frame, link);
	else
		TAILQ_INSERT_HEAD(queue, frame, link);
	return frame;
}

void
sim_network_inject(struct sim_host *to, const uint8_t *bytes, uint32_t length, uint64_t delay)
{
	enqueue(&to->inbox, bytes, length, sim.now + delay);
}

/* Returns when the frame has crossed a link that is busy until `*until`. */
static uint64_t
cross(uint64_t *until, uint64_t start, uint32_t length)
{
	*until = (*until > start ? *until : start) + length * 8 / sim.network.gbps;
	return *until;
}

static uint64_t
straggle(void)
{
	return 1 + sim_below(STRAGGLE * sim.network.delay);
}

/* Half of the errors hit the headers, where they can do the most harm. */
static void
corrupt(struct sim_frame *frame, uint32_t headers)
{
	frame->bytes[sim_below(sim_chance(0.5) ? headers : frame->length)] ^= 1 << sim_below(8);
	sim.tally.corrupted++;
}

/* Of the link to a host. */
static uint64_t
queued_bytes(const struct sim_host *to, uint64_t when)
{
	return to->receiving_until > when ? (to->receiving_until - when) * sim.network.gbps / 8 : 0;
}

static bool
deserves_mark(uint64_t queued)
{
	const struct sim_network *network = &sim.network;

	if (network->always_mark)
		return true;
	if (!network->mark_all || queued <= network->mark_from)
		return false;
	return queued >= network->mark_all ||
	       sim_chance(network->mark_chance * (double)(queued - network->mark_from) /
			  (network->mark_all - network->mark_from));
}

uint32_t
sim_flow_hash(const struct crag_packet *packet)
{
	return crag_get16(packet->bth - CRAG_UDP_LEN) * 0x9e3779b1u >> 20;
}

/* Returns when the frame has crossed its path. */
static uint64_t
take_path(struct sim_host *to, const struct crag_packet *packet, uint64_t start)
{
	const struct sim_network *network = &sim.network;

	if (network->paths < 2)
		return start;

	uint32_t path = network->path_gbps ? sim_flow_hash(packet) / 16 % network->paths
					   : sim_below(network->paths);
	uint64_t *until = &to->path_until[path];

	if (network->path_gbps)
		start = *until =
			(*until > start ? *until : start) + packet->length * 8 / network->path_gbps;
	return start + network->skew * path / (network->paths - 1);
}

/* The frame has reached the switch at `due`. */
static void
forward(const uint8_t *bytes, uint32_t length, uint64_t due)
{
	const struct sim_network *network = &sim.network;
	struct sim_host *to = sim.hosts[bytes[5] - 1];
	struct crag_packet packet;

	sim_equal(crag_packet_parse(bytes, length, &packet), CRAG_PARSE_ROCE);

	uint64_t queued = queued_bytes(to, due);

	if (network->buffer && queued + length > network->buffer) {
		sim.tally.overflowed++;
		return;
	}
	due = take_path(to, &packet, cross(&to->receiving_until, due, length) + network->delay);
	if (sim_chance(network->duplication)) {
		enqueue(&to->inbox, bytes, length, due + straggle());
		sim.tally.duplicated++;
	}
	if (sim_chance(network->reordering)) {
		due += straggle();
		sim.tally.reordered++;
	}

	struct sim_frame *frame = enqueue(&to->inbox, bytes, length, due);

	if (deserves_mark(queued))
		sim.tally.marked += crag_ecn_mark(frame->bytes, length);
	if (sim_chance(network->corruption))
		corrupt(frame, packet.payload - bytes);
}

bool
sim_network_run(void)
{
	struct sim_frame *frame;

	for (; (frame = TAILQ_FIRST(&sim.to_switch)) && frame->due <= sim.now; free(frame)) {
		TAILQ_REMOVE(&sim.to_switch, frame, link);
		forward(frame->bytes, frame->length, frame->due);
	}
	return frame;
}

void
sim_network_send(struct sim_host *from, const uint8_t *bytes, uint32_t length)
{
	const struct sim_network *network = &sim.network;
	uint64_t due = cross(&from->sending_until, sim.now, length);
	struct crag_packet packet;

	sim_equal(crag_packet_parse(bytes, length, &packet), CRAG_PARSE_ROCE);
	sim_check(length >= CRAG_MIN_FRAME && crag_packet_intact(&packet));
	sim.tally.sent++;
	/* Where hosts compete for a buffer, a burst must not get it ahead of its time. */
	if ((network->filter && !network->filter(from, &packet)) || sim_chance(network->loss))
		sim.tally.lost++;
	else if (network->buffer)
		enqueue(&sim.to_switch, bytes, length, due);
	else
		forward(bytes, length, due);
}
