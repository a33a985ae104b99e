/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue pair. The control thread fills in the first part and publishes it. From then on only the
 * QP's engine may touch it or call these, between rounds.
 *
 * PSNs are kept as free-running 32-bit numbers, and cut to 24 bits on the wire.
 */
#pragma once

#include "abi/control.h"
#include "roce/core/sq.h"
#include "roce/core/worker.h"

/* The `transport` of a raw packet QP. No opcode has it, so no RoCE packet is admitted. */
#define CRAG_RAW 0xe0

/* The most PSNs that go-back-N has in flight, and the fewest that loss brings it down to. */
#define CRAG_WINDOW_MAX 256
#define CRAG_WINDOW_MIN 16
/* A PSN without these bits asks for an ACK. So a full window always holds such a request. */
#define CRAG_ACK_REQ_MASK (CRAG_WINDOW_MIN - 1)

struct crag_requester {
	const struct crag_scheme *scheme; /* NULL for go-back-N: see roce/rc/recovery.h */
	uint16_t window;
	uint16_t window_max;
	uint16_t window_credit;
	uint8_t read_chunk; /* the most PSNs of one READ request: a power of two */
	uint8_t overdraft;  /* by how many PSNs such a request may pass the window */
	uint8_t read_depth; /* that the peer allows, where that is above max_rd_atomic; or 0 */
	uint8_t ack_req_mask;
	uint8_t ack_req_most;	 /* the mask while the QP is not paced */
	uint32_t reads;		 /* READs and atomics that await their response */
	struct crag_fault fault; /* its cause is a completion status */
	uint32_t failed_at;	 /* the position that is to complete with `failure` */
	uint8_t failure;
	uint8_t retries;
	uint8_t rnr_retries;
	uint8_t backoff;
	/* It has gone back and made no progress since. Further signs of loss are then ignored. */
	bool rewound;
	/* If not 0, only the packet at `probe_psn` is sent until there is progress. */
	uint8_t probing;
	bool probe_due; /* the next packet that is sent again is an early resend */
	bool timing;
	uint32_t probe_psn;
	uint32_t timed_psn;
	uint64_t timed_at;
	uint64_t round_trip; /* smoothed; 0 until measured */
	uint64_t timeout_at;
	uint64_t probe_at;
	uint64_t probed_at;
	uint64_t rnr_until; /* 0 unless waiting out an RNR NAK */
	uint64_t epoch;	    /* that all engines must reach before a bind completes; or 0 */
};

/* The response to a READ or an atomic. It is kept in case the request is repeated. */
struct crag_response {
	uint64_t addr; /* or an atomic's result */
	uint32_t rkey;
	uint32_t length;
	uint32_t first; /* the PSN at which `addr` and `length` begin */
	uint32_t psn;	/* to send next */
	uint32_t end;
	uint32_t origin; /* the request's PSNs, whatever part of them is being replayed */
	uint32_t limit;
	uint32_t msn;
	uint32_t srqn;
	struct crag_fault replay_fault; /* withholds its packets, and fails nothing */
	uint8_t kind;			/* CRAG_IS_READ, CRAG_IS_ATOMIC or CRAG_IS_ATOMIC_WRITE */
	bool replay;
};

struct crag_responder {
	uint32_t psn; /* expected */
	uint32_t msn;
	uint16_t message;  /* CRAG_IS_SEND or CRAG_IS_WRITE while within one */
	uint8_t ack_due;   /* the syndrome of the ACK or NAK to send, or 0 */
	bool nak_sent;	   /* packets are dropped until the expected one comes */
	uint8_t naks_left; /* how often that NAK may be repeated */
	bool ack_delayed;  /* for one round */
	bool established;
	bool reported;	      /* a completion has reported `fault` */
	bool last_wqe_raised; /* LAST_WQE_REACHED has been raised */
	struct crag_fault fault;
	uint32_t offset; /* in the message */
	uint32_t length; /* of the WRITE, as are the key and the address */
	uint32_t rkey;
	uint32_t srqn;
	uint32_t ahead; /* the last PSN that was dropped behind the gap */
	uint64_t addr;
	struct crag_receive receive;

	struct crag_response *responses;
	uint32_t response_mask;
	uint32_t response_count; /* queued in total */
	uint32_t response_next;	 /* the first that may have packets left to send */
	/*
	 * What an ACK names: the last PSN of a SEND or a WRITE. Soft-RoCE takes an ACK of a READ or
	 * an atomic for its response, and completes it without the bytes.
	 */
	uint32_t ack_psn;
	uint8_t generation; /* for the BTH of a response; 0 in standard RoCE */
};

/* The sender of a raw packet QP, which lies outside RoCE: see datapath/raw/raw.h. */
struct crag_raw_ops {
	/* Sends until the burst holds `limit` frames. Returns whether the QP has more to send. */
	bool (*send)(struct crag_qp *qp, unsigned int limit);
	/* Completes a frame that `send` has left unfinished because the QP stalled. */
	void (*finish)(struct crag_worker *worker, struct crag_frame *frame);
};

struct crag_qp {
	struct crag_entry entry;
	uint8_t type;
	uint8_t transport;
	uint32_t handle;
	struct crag_worker *worker;
	struct crag_tenant *tenant;
	struct crag_stall *stall; /* NULL unless it waits for relayed memory */
	struct crag_accessor accessor;
	const void *xrcd;
	struct crag_qp_shared *shared; /* NULL for an XRC target */
	struct crag_doorbell *bell;
	struct crag_cq *send_cq;
	struct crag_cq *recv_cq;
	struct crag_rq *rq; /* own_rq, an SRQ, or NULL for XRC */

	_Atomic uint8_t state; /* the control thread may read it */
	uint8_t mtu_shift;
	uint8_t lane;
	uint8_t priority; /* in the VLAN tag, outside lane 0 */
	bool runnable;
	bool touched;
	bool armed;    /* its client is to ring the doorbell, or has rung it */
	bool sq_empty; /* armed, and its send queue was empty after that */
	bool overrun;
	uint8_t congested;  /* enum crag_congestion_flag */
	uint8_t extensions; /* those of CRAG_QP_EXTENSIONS that are on */
	uint16_t selective; /* enum crag_selective_flag */
	struct crag_watch *watch;
	TAILQ_ENTRY(crag_qp) run_link;
	struct crag_qp *next_touched;
	struct crag_traffic tx, rx; /* the control thread may read them */
	struct crag_timer timer;
	struct crag_sq sq;
	struct crag_requester req;
	struct crag_responder resp;
	struct crag_route route;
	struct crag_qp_attr attr;
	struct crag_selective sr;
	struct crag_congestion congestion;
	/* Packets in all. The control thread may read them. */
	_Atomic uint64_t resent;
	_Atomic uint64_t held;
	struct crag_rq own_rq;
	struct crag_space *space;	/* its client's; NULL for an XRC target */
	const struct crag_raw_ops *raw; /* NULL unless `transport` is CRAG_RAW */
	const char *_Atomic failure;
	_Atomic bool agreed;  /* on selective repeat, in either direction; for reports */
	_Atomic bool awaited; /* the control thread may set it */
	struct crag_event_source events;
};

/*
 * Sets up the private parts of a QP whose type, queues and rings are filled in. Any thread may call
 * these for a QP that no engine knows. `records` is crag_qp_records_size zero bytes, and stays the
 * caller's.
 */
size_t crag_qp_records_size(const struct crag_qp *qp);
void crag_qp_init(struct crag_qp *qp, void *records);
void crag_qp_free(struct crag_qp *qp);
struct crag_response *crag_qp_alloc_responses(unsigned int max_dest_rd_atomic);

void crag_qp_query(const struct crag_qp *qp, struct crag_qp_attr *attr);

/* Sets the state and shows it to the client. */
void crag_qp_set_state(struct crag_qp *qp, enum ibv_qp_state state);
/* `state` is ERR or SQE. The caller must then call crag_qp_flush. */
void crag_qp_enter_error(struct crag_qp *qp, enum ibv_qp_state state);
/* The same for a failure, which is logged. The caller completes the failed request first. */
void crag_qp_fail(struct crag_qp *qp, enum ibv_qp_state state, const char *why);

/*
 * How many READs and atomics a responder serves at once, and remembers. mlx5 rounds a requester's
 * depth up to a power of two. A program that asks for all that Crag advertises may do the same at
 * a peer that advertises more, as UCX does, so it gets all that there is.
 */
static inline uint32_t
crag_response_slots(uint32_t depth)
{
	if (depth >= CRAG_DEFAULT_RD_ATOMIC)
		return CRAG_MAX_RD_ATOMIC;
	return depth > 1 ? 1u << (32 - __builtin_clz(depth - 1)) : 1u;
}

static inline uint32_t
crag_qp_mtu(const struct crag_qp *qp)
{
	return 1u << qp->mtu_shift;
}

static inline uint32_t
crag_qp_packets(const struct crag_qp *qp, uint32_t length)
{
	return length ? ((length - 1) >> qp->mtu_shift) + 1 : 1;
}

static inline bool
crag_qp_reliable(const struct crag_qp *qp)
{
	return qp->transport == CRAG_RC || qp->transport == CRAG_XRC;
}

static inline bool
crag_qp_is_sending(const struct crag_qp *qp)
{
	return qp->shared && (qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD);
}

static inline bool
crag_responses_pending(const struct crag_qp *qp)
{
	return qp->resp.ack_due || qp->resp.response_next != qp->resp.response_count;
}

static inline void
crag_qp_raise(struct crag_qp *qp, unsigned int event)
{
	crag_event_raise(&qp->worker->shared->events, &qp->events, event);
}
