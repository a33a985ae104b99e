/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real daemon in this process, with two engines, in a network namespace of its own. It has no
 * threads, and its clock and random numbers are the harness's, so an input always does the same.
 * Its port is a pair of rings; beyond them is one neighbour, which a target may play.
 */
#pragma once

#include "daemon/objects/objects.h"

#define US 1000ull
#define MS (1000 * US)
#define ENGINES 2
#define MAX_FRAME 4400
/* A user with the usual quotas, and one with tight ones. */
#define USER 1000
#define POOR_USER 1001

enum network {
	NETWORK_IPV4,
	NETWORK_IPV6,
	NETWORK_V1,
	NETWORKS
};

struct course {
	uint8_t gid_index;
	struct crag_gid own, peer, group;
};

extern struct crag_device *crag0;
extern struct course paths[NETWORKS];
/* While this is set, the port's transmit rings are left to fill. */
extern bool port_blocked;
/* Sees each frame that leaves. */
extern void (*on_frame)(const uint8_t *bytes, uint32_t length);

void daemon_open(void);
void daemon_seed(uint64_t seed);
/* Serves all that waits for the control thread. */
void daemon_serve(void);
/* Each engine runs that many rounds, a microsecond apart. */
void daemon_run(unsigned int rounds);
void daemon_wait(uint64_t ns);
void daemon_receive(unsigned int queue, const uint8_t *bytes, uint32_t length);

/* All that a client or a packet could make the daemon hold. */
struct holdings {
	uint32_t objects, numbers, ids, hops, buffers, descriptors, mappings, charges;
};

/* Lets the daemon finish what it has begun, and then counts. */
struct holdings daemon_settle(void);
