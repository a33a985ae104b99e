/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two connection managers, a and b, on a wire with a virtual clock. Each has the GIDs below, with
 * its number (1 or 2) as the last byte. After every test, nothing may be left of their ids.
 */
#pragma once

/* A fuzzer has a main of its own. */
#ifdef SIM_WITHOUT_CRITERION
#include <err.h>
#define cr_assert_fail(...) errx(1, __VA_ARGS__)
#define cr_assert_not_null(pointer) ((pointer) ? (void)0 : errx(1, "out of memory"))
#else
#include <criterion/criterion.h>
#endif
#include <rdma/rdma_cma.h>

#include "roce/cm/cm.h"

#define MS 1000000ull
#define SECOND (1000 * MS)
#define FOR_EVER UINT32_MAX
#define MAX_OWNED 4096
#define PORT 7000
/* The policy gives this port a class. */
#define CLASSED_PORT 4420
#define CLASS_SL 3
#define CLASS_TOS 104
#define QPN_A 0x1a00
#define QPN_B 0x1b00

enum gid_index {
	GID_IPV4, /* 192.0.2.x */
	GID_IPV6, /* 2001:db8::x */
	GID_V1,	  /* 192.0.2.x */
	GID_VLAN, /* 198.51.100.x on VLAN 100 */
	GID_COUNT
};

struct channel {
	struct crag_cm_channel channel;
	bool readable;
};

struct host {
	struct crag_cm_host calls;
	struct crag_cm *cm;
	struct channel events;
	struct crag_counters counters;
	struct crag_net_gid gids[GID_COUNT]; /* unused where ifindex is 0 */
	struct crag_hop to_peer, to_self;
	unsigned int mtu;
	bool behind_router;
	uint64_t wake_at;
	int hops, memberships;
	const char *failure;
	uint32_t adopted_qpn;
	unsigned int owned_count;
	struct crag_cm_id *owned[MAX_OWNED]; /* by handle, from 1 */
};

struct wire {
	/* How many more messages of each type to lose, and to deliver twice. */
	uint32_t lose[CRAG_MAD_END];
	uint32_t repeat[CRAG_MAD_END];
	unsigned int chaos; /* in percent, of each: loss, repetition, and a long delay */
	unsigned int sent[CRAG_MAD_END];
	struct crag_cm_datagram last[CRAG_MAD_END];
};

extern struct host a, b;
extern struct wire wire;
extern uint64_t now;

#define COUNTER(host, name) ((host).counters.value[CRAG_COUNTER_##name])

/* world.c */
void world_begin(void);
void world_end(void);
void world_seed(uint64_t seed);
uint32_t world_random(void);
void channel_init(struct channel *channel);
/* Does the next thing that is due by `until`; or moves the clock there and returns false. */
bool step(uint64_t until);
void run_for(uint64_t ns);

/* story.c: these fail the test if a call does. */
union crag_cm_address address(const char *text, uint16_t port);
struct crag_cm_id *create(struct host *host, enum rdma_port_space space);
void destroy(struct host *host, struct crag_cm_id *id);
struct crag_cm_id *listen_on(struct host *host, enum rdma_port_space space, const char *text,
			     uint16_t port);
/* Resolves the address and the route. */
void resolve_to(struct host *host, struct crag_cm_id *id, const char *text, uint16_t port);
/* A new id of a that has sent its request to b's IPv4 address. */
struct crag_cm_id *dial(enum rdma_port_space space, uint32_t qpn);

/* Returns the id of the event, or NULL if none is waiting. */
struct crag_cm_id *fetch(struct host *host, struct channel *channel, struct crag_cm_event *event);
/* Runs until the host has an event, which must be this one, and keeps it in `latest`. */
struct crag_cm_id *expect(struct host *host, enum rdma_cm_event_type type, int status);
extern struct crag_cm_event latest;
/* Neither host has an event, however long it waits. */
void expect_silence(void);

struct pair {
	struct crag_cm_id *active, *passive;
};

/* From b's CONNECT_REQUEST until both are established. */
struct pair complete(struct crag_cm_id *active);
/* With a listener of its own on PORT, which is gone afterwards. */
struct pair connect_pair(void);
/* a disconnects first; until both have left time-wait. */
void part(struct pair pair);

struct crag_mad last_mad(enum crag_mad_type type);
/* Gives b a message with the headers of a's latest REQ. */
void inject(const struct crag_mad *mad);
struct crag_qp_attr attr_of(const struct crag_cm_id *id, enum ibv_qp_state state);
