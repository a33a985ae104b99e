/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state of the transport: what a device's engines share, and what each keeps for itself as its
 * worker. Only its engine may touch a worker. roce/sched/round.h drives it.
 */
#pragma once

#include "roce/cc/dcqcn.h"
#include "roce/core/counters.h"
#include "roce/core/queue.h"
#include "roce/core/selective.h"
#include "roce/core/timer.h"
#include "roce/memory/relay.h"
#include "roce/wire/route.h"

#define crag_unlikely(condition) __builtin_expect(!!(condition), 0)

#define CRAG_BURST 32
#define CRAG_RECV_CQES (2 * CRAG_BURST)
#define CRAG_WATCHED_QPS 8
#define CRAG_LANES 16
/* The most QPs that lose their watch between two fences. */
#define CRAG_EVICTED_QPS 32

struct crag_qp;

struct crag_ah {
	struct crag_entry entry;
	const void *pd;
	struct crag_route route;
};

/* An address that datagrams may be sent to: one of the device's own, or a group with one member. */
struct crag_listener {
	struct crag_gid gid;
	uint32_t qpn; /* of the member; 0 for an address of the device */
	uint16_t vlan;
	bool roce_v1;
};

/* Never changed once published. The device's own addresses come first. */
struct crag_listeners {
	unsigned int own;
	unsigned int count;
	struct crag_listener list[];
};

/* What the port can do for raw packet QPs. */
struct crag_link_offer {
	uint32_t mtu;
	uint16_t tso_buffers; /* the most in one large send; 0 if the NIC cannot segment */
	bool checksums;	      /* of TCP and UDP */
};

/* What the workers of one device have in common. */
struct crag_shared {
	struct crag_table keys;
	struct crag_table qps;
	struct crag_table srqs;
	struct crag_table ahs;
	const struct crag_listeners *_Atomic listeners;
	_Atomic uint32_t mtu; /* the port's, which bounds a datagram */
	/* These two are for raw packet QPs. RoCE does not look at them. */
	struct crag_flow *_Atomic flows;
	struct crag_link_offer link;
	struct crag_congestion_config congestion;
	/* Reads the device clock and the wall clock, for completions that carry them. */
	void (*stamp)(uint64_t *device_ns, uint64_t *wall_ns);
	unsigned int worker_count;
	struct crag_worker *workers[CRAG_MAX_ENGINES];
	_Atomic uint64_t epoch;
	_Alignas(CRAG_CACHE_LINE) struct crag_event_hub events;
	struct crag_atomic_locks atomics;
};

/* Where a frame goes. */
enum crag_egress {
	CRAG_EGRESS_NONE,
	CRAG_EGRESS_WIRE = 1 << 0,
	CRAG_EGRESS_LOCAL = 1 << 1, /* to QPs of this device */
	/* In place of those: to the wire, with the NIC to fill in the TCP or UDP checksum. */
	CRAG_EGRESS_OFFLOAD = 1 << 2,
	/* With OFFLOAD: a large send for the NIC to segment, which goes on in the next frame. */
	CRAG_EGRESS_MORE = 1 << 3,
};

struct crag_frame {
	uint8_t *bytes; /* the engine's buffer, with room for CRAG_MAX_FRAME */
	uint16_t length;
	union {
		uint16_t end; /* where the ICRC goes; without one, the length before padding */
		uint16_t mss; /* in the first frame of a large send, which has only its headers */
	};
	union {
		uint8_t l3;
		bool needs_sums; /* a raw frame, whose IP and TCP or UDP checksums are to be made */
	};
	uint8_t network;
	uint8_t egress;
	bool summed;
	struct crag_fault_target on_fault;
};

struct crag_burst {
	unsigned int count;
	unsigned int room; /* how many frames have a buffer */
	struct crag_frame frames[CRAG_BURST];
};

/* A receive's completion, waiting for the round's copies. */
struct crag_recv_cqe {
	struct crag_qp *qp;
	struct crag_cq *cq;
	struct crag_cqe cqe;
	uint32_t psn;
	uint32_t srqn; /* of an XRC target's, whose SRQ and CQ may go while it is stalled */
	bool solicited;
};

/* Completions up to position `end`, which may call for an event. */
struct crag_notice {
	struct crag_cq *cq;
	uint32_t end;
	bool solicited;
};

struct crag_watch {
	const _Atomic uint32_t *seq; /* NULL while the QP is not waiting for a request */
	uint32_t expected;
	struct crag_qp *qp;
};

/* One user's QPs that have something to send in one lane. */
struct crag_share {
	TAILQ_HEAD(, crag_qp) qps;
	TAILQ_ENTRY(crag_share) link;
	uint32_t frames; /* sent since another user last had a turn */
};

/* What a worker keeps for one user. It begins as zeros, and must outlast that user's QPs. */
struct crag_tenant {
	_Alignas(CRAG_CACHE_LINE) size_t stalled_bytes;
	/* Of selective repeat: held packets, scoreboards, and remembered ICRCs. */
	uint32_t held, boards, sums;
	struct crag_share shares[CRAG_LANES];
};

/* The users that have something to send in one service. Lane 0 is for QPs of no service. */
struct crag_lane {
	TAILQ_HEAD(, crag_share) shares;
	uint32_t weight;
	uint32_t lead; /* how far it is ahead of the others, in bytes divided by its weight */
};

struct crag_worker {
	struct crag_shared *shared;
	unsigned int index;
	uint8_t pressure;      /* enum crag_pressure */
	uint8_t max_plain_ecn; /* a packet with a higher ECN field may signal congestion */
	uint64_t now;
	uint32_t runnable;	 /* a bit for each lane that holds a QP */
	struct crag_qp *touched; /* a list of the QPs that crag_worker_settle must look at */
	unsigned int recv_cqe_count;
	unsigned int stall_count;
	unsigned int notice_count;
	unsigned int next_watch;
	unsigned int evicted_count;
	bool prefetching;     /* see prefetch.h */
	bool rd_atomic_sent;  /* a READ or an atomic has left since the last completion */
	uint32_t completions; /* in total */
	uint32_t starts;      /* how often a QP with nothing in flight has sent a request */
	/*
	 * The send queues that became empty last. Polling them spares a busy client the doorbell.
	 */
	struct crag_watch watches[CRAG_WATCHED_QPS];
	struct crag_selective_worker sr;
	struct crag_lane lanes[CRAG_LANES];
	struct crag_burst burst;
	struct crag_counters counters;
	struct crag_recv_cqe recv_cqes[CRAG_RECV_CQES];
	struct crag_notice notices[CRAG_BURST];
	struct crag_qp *evicted[CRAG_EVICTED_QPS];
	struct crag_copier copier;
	struct crag_relays relays;
	struct crag_wheel wheel;
	_Alignas(CRAG_CACHE_LINE) _Atomic uint64_t epoch; /* the device's, when this round began */
};

int crag_shared_init(struct crag_shared *shared, int event_fd);
void crag_shared_free(struct crag_shared *shared);

/* Adds the worker to the device. Call it for all of them before the first round. */
void crag_worker_init(struct crag_worker *worker, struct crag_shared *shared, uint64_t now);

/* Call it before a round's packets. While it is high, every ECN-capable packet counts as marked. */
void crag_worker_set_pressure(struct crag_worker *worker, enum crag_pressure pressure);

/* Checks the ICRC, and counts the packet if it is wrong. */
static inline bool
crag_worker_verify(struct crag_worker *worker, const struct crag_packet *packet)
{
	if (crag_packet_intact(packet))
		return true;
	CRAG_COUNT(worker, rx_icrc_encapsulated);
	return false;
}
