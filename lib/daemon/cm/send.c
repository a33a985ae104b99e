/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the connection manager's datagrams, and holds those whose neighbour is being resolved. */
#include <stdlib.h>

#include "daemon/cm/manager.h"

#define MAX_HELD 256
/* By then the message has been repeated, or its request has. */
#define HOLD_NS 1000000000

struct crag_held_mad {
	TAILQ_ENTRY(crag_held_mad) link;
	struct crag_hop *hop;
	uint64_t until;
	struct crag_cm_path path;
	uint8_t bytes[CRAG_MAD_SIZE];
};

static int
send_to_self(struct crag_device *device, const struct crag_cm_path *path, const uint8_t *bytes)
{
	struct crag_cm_datagram datagram = {
		.source = path->source.gid,
		.destination = path->destination,
		.vlan = path->source.vlan,
		.roce_v1 = path->source.roce_v1,
		.local = true,
	};

	memcpy(datagram.bytes, bytes, CRAG_MAD_SIZE);
	return crag_engines_loop_mad(device->engines, &datagram);
}

static int
send_to_wire(struct crag_device *device, const struct crag_cm_path *path, uint64_t hop,
	     const uint8_t *bytes)
{
	struct crag_route_config config = {
		.source = path->source.gid,
		.destination = path->destination,
		.vlan = path->source.vlan,
		.flow_label = path->flow_label,
		.entropy = CRAG_MAD_QPN,
		.priority = path->sl,
		.traffic_class = path->traffic_class ?: device->config.default_dscp << 2,
		.hop_limit = CRAG_CM_HOP_LIMIT,
		.roce_v1 = path->source.roce_v1,
	};
	struct crag_route route;
	/* The MAC may have changed since the path was made. */
	const struct crag_net_gid *now = crag_net_gid(device->net, path->index);

	memcpy(config.source_mac, now ? now->mac : path->source.mac, sizeof(config.source_mac));
	crag_route_init(&route, &config);
	return crag_engines_send_mad(device->engines, &route, hop, bytes);
}

/* Returns the counter that says what became of the datagram. */
static enum crag_counter
dispose(struct crag_device *device, const struct crag_cm_path *path, uint64_t hop,
	const uint8_t *bytes)
{
	/* Only a datagram that never left may name a loopback address. */
	bool stays = device->config.hairpin &&
		     crag_net_is_local(device->net, path->index, &path->destination);

	switch (stays ? CRAG_HOP_LOCAL : crag_hop_state(hop)) {
	case CRAG_HOP_LOCAL:
		return send_to_self(device, path, bytes) ? CRAG_COUNTER_drop_mad_queue_full
							 : CRAG_COUNTER_cm_tx_mads;
	case CRAG_HOP_READY:
		return send_to_wire(device, path, hop, bytes) ? CRAG_COUNTER_drop_tx_stalled
							      : CRAG_COUNTER_cm_tx_mads;
	case CRAG_HOP_NO_ROUTE:
		return CRAG_COUNTER_drop_no_route;
	default:
		return CRAG_COUNTER_drop_no_neighbour;
	}
}

static bool
lacks_neighbour(uint64_t hop)
{
	return crag_hop_state(hop) == CRAG_HOP_RESOLVING ||
	       crag_hop_state(hop) == CRAG_HOP_NO_NEIGHBOUR;
}

static bool
hold(struct crag_manager *manager, const struct crag_cm_path *path, struct crag_hop *hop,
     const uint8_t *bytes)
{
	struct crag_held_mad *held = manager->held_count < MAX_HELD ? malloc(sizeof(*held)) : NULL;

	if (!held)
		return false;
	held->hop = hop;
	held->until = crag_clock_ns(CLOCK_MONOTONIC) + HOLD_NS;
	held->path = *path;
	memcpy(held->bytes, bytes, CRAG_MAD_SIZE);
	TAILQ_INSERT_TAIL(&manager->held, held, link);
	manager->held_count++;
	return true;
}

void
crag_manager_send(struct crag_cm_host *host, const struct crag_cm_path *path, uint64_t word,
		  const uint8_t bytes[CRAG_MAD_SIZE])
{
	struct crag_manager *manager = crag_manager_of(host);
	struct crag_device *device = manager->device;
	struct crag_hop *hop = NULL;

	if (!word && crag_net_hop_get(device->net, path->index, &path->destination, &hop)) {
		crag_counter_add(host->counters, CRAG_COUNTER_drop_no_route, 1);
		return;
	}
	if (hop) {
		word = crag_hop_load(hop);
		if (lacks_neighbour(word) && hold(manager, path, hop, bytes))
			return;
		crag_net_hop_put(device->net, hop);
	}
	crag_counter_add(host->counters, dispose(device, path, word, bytes), 1);
}

void
crag_manager_release_held(struct crag_manager *manager, bool all)
{
	struct crag_device *device = manager->device;
	uint64_t now = crag_clock_ns(CLOCK_MONOTONIC);

	for (struct crag_held_mad *held = TAILQ_FIRST(&manager->held), *next; held; held = next) {
		uint64_t word = crag_hop_load(held->hop);

		next = TAILQ_NEXT(held, link);
		if (!all && lacks_neighbour(word) && now < held->until)
			continue;
		if (!all)
			crag_counter_add(manager->host.counters,
					 dispose(device, &held->path, word, held->bytes), 1);
		crag_net_hop_put(device->net, held->hop);
		TAILQ_REMOVE(&manager->held, held, link);
		manager->held_count--;
		free(held);
	}
}

static CRAG_LAYOUT(crag_held_mad, CRAG_LINK(crag_held_mad, link), CRAG_LINK(crag_held_mad, hop));

void
crag_manager_carry_held(struct crag_image *image, struct crag_manager *manager)
{
	CRAG_CARRY_FOREACH(held, image, crag_held_mad, TAILQ_FIRST(&manager->held), link.tqe_next)
		;
}
