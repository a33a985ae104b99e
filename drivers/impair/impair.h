/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * net_impair: a bad link in front of another port, named among EAL's options as
 *
 *   --vdev=net_impair0,port=net_memif0,loss=1%,seed=7
 *
 * It acts on what that port receives. Distributions ship DPDK without the headers that a driver
 * needs, so it is a receive callback and no ethdev: the port keeps its number, driver and offloads.
 * These calls are for the control thread, while no engine uses the port, unless they say otherwise.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rte_mbuf;

struct crag_impair_counters {
	uint64_t received;
	uint64_t lost;
	uint64_t corrupted;
	uint64_t duplicated;
	uint64_t reordered;
	uint64_t marked;
	uint64_t overflowed; /* dropped because the queue was full */
};

/* Takes the text of one --vdev: "net_impair0,KEY=VALUE,...". `why` names cause and cure. */
int crag_impair_add(const char *device, char *why, size_t why_size);

/* Adds the net_impair devices among EAL's options, and removes them. Returns the new count. */
int crag_impair_take_options(int argc, char **argv, char *why, size_t why_size);

/* A port that is no ethdev, and whose id is above theirs. */
struct crag_impair_other {
	const char *name;
	uint16_t id;
};

/* Once EAL has started: finds each device's port. The `others` are numbered after the ethdevs. */
int crag_impair_find_ports(const struct crag_impair_other *others, unsigned int count, char *why,
			   size_t why_size);

bool crag_impair_names(uint16_t port);

/* How many buffers each receive queue of the port may hold back. */
unsigned int crag_impair_buffers(uint16_t port);

/* The port must have its queues. These do nothing to a port that no device names. */
int crag_impair_attach(uint16_t port, unsigned int queues);
void crag_impair_detach(uint16_t port);

/* For the engine of a port that is no ethdev: takes what it has received, and gives what is due. */
unsigned int crag_impair_pass(uint16_t port, unsigned int queue, struct rte_mbuf **frames,
			      unsigned int count, unsigned int room);

/* Any thread, while the port is attached. All are 0 for one that is not. */
struct crag_impair_counters crag_impair_counters(uint16_t port);
