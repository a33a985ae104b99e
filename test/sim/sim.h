/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs the real transport on simulated hosts, with a virtual clock and a network that misbehaves on
 * demand. All that happens follows from one seed: a failure prints it, and CRAG_SIM_SEED=N runs
 * that seed alone. CRAG_SIM_SEEDS=N sets how many a test tries.
 *
 * There is one simulation at a time, and one thread. sim_end frees all that was made in it.
 */
#pragma once

/* Criterion does not start under ThreadSanitizer. */
#ifdef SIM_WITHOUT_CRITERION
#include <err.h>
#define cr_assert_fail(...) errx(1, __VA_ARGS__)
#else
#include <criterion/criterion.h>
#endif

#include "roce/sched/modify.h"
#include "roce/sched/round.h"

#define SIM_US 1000ull
#define SIM_MS 1000000ull
#define SIM_MAX_HOSTS 128
#define SIM_MAX_WORKERS 4
#define SIM_MAX_PATHS 8
#define SIM_SPARE_BUFFERS 64 /* few enough that early packets are copied too */
#define SIM_USERS 3
#define SIM_MAX_SGE 4
#define SIM_MAX_INLINE 160
#define SIM_QKEY 0x11111111

#define sim_assert(condition, format, ...)                                                         \
	do {                                                                                       \
		if (!(condition))                                                                  \
			cr_assert_fail("seed %u, at %llu us: " format, sim.seed,                   \
				       (sim.now - sim.start) / SIM_US, ##__VA_ARGS__);             \
	} while (0)
#define sim_check(condition) sim_assert(condition, "%s", #condition)
#define sim_equal(actual, expected)                                                                \
	do {                                                                                       \
		unsigned long long is = (actual), should = (expected);                             \
		sim_assert(is == should, "%s is %llu, not %llu", #actual, is, should);             \
	} while (0)

/* Runs the statement that follows in a fresh simulation for each seed. */
#define sim_for_seeds(count) for (unsigned int run = 0; sim_next_seed(run, count); run++, sim_end())

/* Steps until the condition holds, and fails if that takes more than `limit` ns. */
#define sim_await(condition, limit)                                                                \
	for (uint64_t deadline = sim.now + (limit); !(condition); sim_step())                      \
	sim_assert(sim.now < deadline, "still not %s", #condition)

#define sim_counter(host, name) sim_counter_sum(host, CRAG_COUNTER_##name)

struct sim_frame {
	TAILQ_ENTRY(sim_frame) link;
	uint64_t due;
	uint32_t length;
	uint32_t kept; /* by a worker, beyond the round */
	uint8_t bytes[];
};

struct sim_host {
	struct crag_shared shared;
	struct crag_doorbell bells[SIM_MAX_WORKERS];
	struct crag_gid gid;
	struct crag_hop hop; /* by which the others reach it */
	unsigned int qps;
	struct sim_qp *newest_qp;
	struct crag_tenant tenants[SIM_USERS][SIM_MAX_WORKERS];
	struct crag_space space; /* of its one client */
	struct crag_atomic_claims claims;
	bool client_stopped; /* it serves no relay */
	TAILQ_HEAD(sim_frames, sim_frame) inbox;
	uint64_t sending_until;
	uint64_t receiving_until;
	uint64_t path_until[SIM_MAX_PATHS]; /* of the paths towards it */
	bool rss; /* a frame's UDP source port picks its worker. Else all go to the first */
	uint64_t handed_over;
	uint64_t paused_until; /* it runs no round before then, as when it has lost its core */
	/*
	 * What its core spends on a round, and on each frame of 4 KiB in it. 0 unless a test says.
	 */
	uint32_t round_ns;
	uint32_t frame_ns;
	uint32_t ring; /* frames that find this many waiting are lost; 0 for no limit */
	void (*run)(struct sim_host *host); /* in place of the workers' rounds, if it is set */
};

/* A switch with a link to each host. A test may change it at any time. Chances are from 0 to 1. */
struct sim_network {
	uint64_t delay;	   /* one way */
	unsigned int gbps; /* of each link */
	double loss;
	double duplication;
	double reordering;
	double corruption;
	/* Each frame takes one of that many paths, whose delays differ by up to `skew`. */
	unsigned int paths;
	uint64_t skew;
	/* If not 0, a frame's UDP source port picks its path, and each path has this speed. */
	unsigned int path_gbps;
	/* In bytes that wait for one link; 0 for no limit, and for no marks. */
	uint32_t buffer;
	uint32_t mark_from; /* the chance of a mark rises from 0 here... */
	uint32_t mark_all;  /* ...to `mark_chance` just below here, and is 1 above */
	double mark_chance;
	bool always_mark; /* as if others were filling the queues */
	/* Sees each packet as it leaves, and returns false to drop it. */
	bool (*filter)(const struct sim_host *from, const struct crag_packet *packet);
};

struct sim_tally {
	uint64_t sent, lost, duplicated, reordered, corrupted, marked, overflowed;
};

extern struct sim {
	unsigned int seed;
	uint64_t random;
	uint64_t start;
	uint64_t now;
	bool ipv6;	/* for the hosts that are yet to be made */
	bool selective; /* likewise: selective repeat is on. Directed tests of go-back-N need it off
			 */
	struct sim_network network;
	struct sim_frames to_switch;
	struct sim_tally tally;
	unsigned int host_count;
	struct sim_host *hosts[SIM_MAX_HOSTS];
} sim;

/* sim.c */
void sim_begin(unsigned int seed);
void sim_end(void);
bool sim_next_seed(unsigned int run, unsigned int count);
/* Zeroed memory, aligned to a cache line. sim_end gives it to `release`, if any, and frees it. */
void *sim_alloc(size_t size, void (*release)(void *));
uint64_t sim_random(void);
uint32_t sim_below(uint32_t limit);
bool sim_chance(double chance);
void sim_fill(void *bytes, size_t length);

/* host.c */
struct sim_host *sim_host(unsigned int workers);
/* One round of every worker. Then the clock moves on, further if nobody had work. */
void sim_step(void);
void sim_run(uint64_t ns);
/* Of one host, or with NULL of all. */
uint64_t sim_counter_sum(const struct sim_host *host, enum crag_counter which);

/* network.c */
struct crag_route sim_route(const struct sim_host *from, const struct sim_host *to);
/* What a switch or a NIC makes of a packet's UDP source port. */
uint32_t sim_flow_hash(const struct crag_packet *packet);
void sim_network_send(struct sim_host *from, const uint8_t *bytes, uint32_t length);
/* Forwards the frames that have reached the switch. Returns whether more are on their way. */
bool sim_network_run(void);
/* Delivers a frame as it is, after `delay`. */
void sim_network_inject(struct sim_host *to, const uint8_t *bytes, uint32_t length, uint64_t delay);

/* buffer.c */
enum sim_way {
	SIM_MAPPED,
	SIM_RELAYED,
	SIM_PINNED, /* relayed too, where the kernel cannot clone buffers */
	SIM_WAYS,
};

struct sim_buffer {
	struct crag_region region;
	struct sim_host *host;
	uint8_t *bytes; /* random at first */
	uint8_t *model; /* a copy, which a test changes as it expects the transport to */
	size_t length;
	int file;
};

struct sim_buffer *sim_buffer(struct sim_host *host, enum sim_way way, size_t length);
struct crag_sge sim_piece(const struct sim_buffer *buffer, size_t offset, uint32_t length);
void sim_buffer_check(const struct sim_buffer *buffer, size_t offset, size_t length);
/* Takes away the pages from `offset` on, and leaves the region registered. */
void sim_buffer_cut(struct sim_buffer *buffer, size_t offset);
/* A type 2 window, bound to the whole buffer for one QP's peer. */
struct crag_window *sim_window(struct sim_buffer *buffer, uint32_t qpn);

/* client.c. The first returns false where the kernel cannot clone buffers. */
bool sim_pin(struct sim_buffer *buffer);
void sim_open_relay(struct sim_host *host);
/* Does up to that many copies for each worker. */
void sim_serve_relay(struct sim_host *host, uint32_t most);
void sim_clients_end(void);

/* queue.c: the client's side of the rings. */
struct sim_cq {
	struct crag_cq cq;
	struct crag_cq_shared shared;
};

struct sim_rq {
	struct crag_rq *rq;
	struct sim_cq *cq;
	uint32_t posted;
};

struct sim_qp {
	struct crag_qp qp;
	struct crag_qp_shared shared;
	struct sim_host *host;
	struct sim_qp *older;
	struct sim_cq *send_cq;
	struct sim_rq receives; /* of an XRC target, an SRQ in its domain */
	uint32_t posted;
};

/*
 * A request is signalled unless it says otherwise. Its completion's tag counts the QP's requests.
 */
struct sim_request {
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	bool unsignalled;
	struct crag_sge local[SIM_MAX_SGE]; /* up to the last that has a key */
	struct crag_sge remote;		    /* its length is not used */
	uint32_t imm;
	uint32_t srqn;
	struct crag_wqe_atomic atomic;
	uint32_t ah, qpn, qkey;
};

struct crag_ring sim_ring(uint32_t slots, uint32_t stride);
struct sim_cq *sim_cq(uint32_t entries);
struct sim_rq sim_rq(struct sim_host *host, struct crag_rq *rq, uint32_t depth);
struct sim_rq sim_xrc_srq(struct sim_host *host, uint32_t depth);
void sim_post(struct sim_qp *qp, const struct sim_request *request);
/* Hands over the next slot of the send queue, whatever it holds. */
void sim_publish(struct sim_qp *qp);
void sim_post_receive(struct sim_rq *rq, const struct crag_sge *list, unsigned int count);
bool sim_poll(struct sim_cq *cq, struct crag_cqe *cqe);
/* Steps until the next completion, which must have this status. */
struct crag_cqe sim_expect(struct sim_cq *cq, enum ibv_wc_status status);

/* qp.c */
struct sim_options {
	enum ibv_qp_type type;
	uint32_t depth; /* a power of two */
	uint32_t psn;	/* all 32 bits are used, so the transport's own numbers can wrap too */
	struct sim_cq *send_cq; /* for the first QP of the pair; or NULL for one of its own */
	unsigned int user;
	struct crag_qp_attr attr;
};

struct sim_pair {
	struct sim_qp *a, *b;
};

/* RC, with perftest's timeout and retries. */
struct sim_options sim_defaults(void);
/* A host's QPs go to its workers in turn. With IBV_QPT_XRC_SEND, `b` is the target. */
struct sim_pair sim_connect(struct sim_host *a, struct sim_host *b,
			    const struct sim_options *options);
/* Takes one end from RESET to RTS. */
void sim_start(struct sim_qp *end, const struct sim_qp *peer, const struct sim_options *options);
uint32_t sim_ah(struct sim_host *from, const struct sim_host *to);
