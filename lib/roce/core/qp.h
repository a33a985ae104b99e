/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue pair. The control thread fills in the first part and publishes it. From then on only the
 * QP's engine may touch it or call these, between rounds.
 *
 * PSNs are kept as free-running 32-bit numbers, and cut to 24 bits on the wire.
 */
#pragma once

#include "abi/control.h"
#include "roce/core/worker.h"

/* The most PSNs that a QP has in flight, and the fewest that loss brings it down to. */
#define CRAG_WINDOW_MAX 256
#define CRAG_WINDOW_MIN 16
/* A PSN without these bits asks for an ACK. So a full window always holds such a request. */
#define CRAG_ASK_MASK (CRAG_WINDOW_MIN - 1)

/* What the requester keeps of a request from fetching it to completing it. */
struct crag_sent {
	uint32_t psn;
	uint32_t length;
	uint8_t opcode;
	uint8_t flags;
};

struct crag_requester {
	struct crag_ring ring;
	struct crag_sent *sent;
	uint32_t sent_mask;
	uint32_t max_sge;

	/* Positions: retired <= acked <= cursor <= fetched. */
	uint32_t retired;
	uint32_t acked;
	uint32_t cursor;
	uint32_t fetched;
	/* PSNs: unacked <= psn <= high <= next. */
	uint32_t unacked;
	uint32_t psn;  /* to send now */
	uint32_t high; /* the first that was never sent */
	uint32_t next; /* for the next request that is fetched */

	uint16_t window;
	uint16_t window_max;
	uint16_t window_credit;
	uint8_t read_chunk; /* the most PSNs of one READ request: a power of two */
	uint8_t ask_mask;
	uint32_t reads;		 /* READs and atomics that are not yet answered */
	struct crag_fault fault; /* its cause is a completion status */
	uint32_t failed_at;	 /* the position that is to complete with `failure` */
	uint8_t failure;
	uint8_t retries;
	uint8_t rnr_retries;
	uint8_t backoff;
	bool rewound;	 /* and no progress since, so more signs of the same loss are ignored */
	uint8_t probing; /* if not 0, only the packet at `probe_psn` is sent, until there is
			    progress */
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

/* A READ or an atomic, kept to answer it and to answer it again. */
struct crag_answer {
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
	uint8_t owed;	   /* the syndrome of the ACK or NAK to send, or 0 */
	bool silent;	   /* a NAK stands for all packets until the expected one comes */
	uint8_t naks_left; /* how often that NAK may be repeated */
	bool ack_put_off;  /* for one round */
	bool established;
	bool reported; /* a completion has told of `fault` */
	bool left_srq; /* LAST_WQE_REACHED has been raised */
	struct crag_fault fault;
	uint32_t offset; /* in the message */
	uint32_t length; /* of the WRITE, as are the key and the address */
	uint32_t rkey;
	uint32_t srqn;
	uint32_t ahead; /* the last PSN that was dropped behind the gap */
	uint64_t addr;
	struct crag_receive receive;

	struct crag_answer *answers;
	uint32_t answer_mask;
	uint32_t answer_count; /* ever queued */
	uint32_t answer_next;  /* none before it has anything to send */
	/*
	 * What an ACK names: the last PSN of a SEND or a WRITE. Soft-RoCE takes an ACK of a READ or
	 * an atomic for its answer, and completes it without the bytes.
	 */
	uint32_t ack_psn;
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
	bool armed; /* or on the doorbell's stack */
	bool dry;   /* armed, and its send queue was empty after that */
	bool overrun;
	uint8_t congested;  /* enum crag_congestion_flag */
	uint8_t extensions; /* those of CRAG_QP_EXTENSIONS that are on */
	struct crag_watch *watch;
	TAILQ_ENTRY(crag_qp) run_link;
	struct crag_qp *next_touched;
	struct crag_traffic tx, rx; /* the control thread may read them */
	struct crag_timer timer;
	struct crag_requester req;
	struct crag_responder resp;
	struct crag_route route;
	struct crag_qp_attr attr;
	struct crag_congestion congestion;
	struct crag_rq own_rq;
	struct crag_space *space; /* its client's; NULL for an XRC target */
	const char *_Atomic failure;
	_Atomic bool awaited; /* the control thread may set it */
	struct crag_event_source events;
};

/* What the control thread has checked and prepared for a modification. */
struct crag_qp_change {
	struct crag_modify_request request;
	uint32_t from; /* the state against which it was checked */
	struct crag_route route;
	struct crag_answer *answers; /* from crag_qp_alloc_answers; swapped for the old ones */
};

/*
 * Sets up the private parts of a QP whose type, queues and rings are filled in. Any thread may call
 * these for a QP that no engine knows. `records` is that many zero bytes, and stays the caller's.
 */
size_t crag_qp_records_size(const struct crag_qp *qp);
void crag_qp_init(struct crag_qp *qp, void *records);
void crag_qp_free(struct crag_qp *qp);
struct crag_answer *crag_qp_alloc_answers(unsigned int max_dest_rd_atomic);

/* Returns -ESTALE, and changes nothing, if the QP has left the state `from` meanwhile. */
int crag_qp_modify(struct crag_qp *qp, struct crag_qp_change *change);
void crag_qp_query(const struct crag_qp *qp, struct crag_qp_attr *attr);

struct crag_service {
	uint8_t lane;	/* from 1 to CRAG_LANES - 1 */
	uint8_t weight; /* of the whole lane, at least 1 */
	uint8_t priority;
};

/* Lasts until the QP is reset. */
void crag_qp_set_service(struct crag_qp *qp, struct crag_service service);

/* Lasts until the QP is reset. */
void crag_qp_set_extensions(struct crag_qp *qp, uint32_t extensions);

/* After this the worker holds no pointer to the QP. Remove it from the table straight afterwards.
 */
void crag_qp_detach(struct crag_qp *qp);
