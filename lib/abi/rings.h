/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a client and the engines share in memory: work queues, completion queues and doorbells.
 *
 * Every ring has a power-of-two number of slots and a free-running 32-bit position. The producer
 * fills the slot of position p and then stores p + 1 in its `seq` with release order; the consumer
 * waits for that value with acquire order. Fresh rings are zero and start at position 0.
 *
 * Opcodes, statuses, flags and states have the values of <infiniband/verbs.h>.
 */
#pragma once

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "abi/limits.h"

#define CRAG_CACHE_LINE 64
#define CRAG_CPU_SLOTS 1024u /* a CPU's slot is its number modulo this */

/* One page for all clients, which map it read-only. */
struct crag_device_page {
	/* A robust futex word. The kernel sets FUTEX_OWNER_DIED in it when the daemon ends. */
	_Atomic uint32_t owner;
	/* Bit n: engine n shares its core, so a poller that finds nothing should yield. */
	_Atomic uint32_t shared_cores;
	/*
	 * 1 more than the CPU that the device's only engine shares, while pollers there are to wait
	 * for it; or 0. See `waiting` of the doorbell.
	 */
	_Atomic uint32_t hand_over_cpu;
	/*
	 * How many engines are busy on each CPU. A poller that finds nothing there should sleep:
	 * however often it yields, a fair scheduler leaves it half of the CPU.
	 */
	_Atomic uint8_t busy_engines[CRAG_CPU_SLOTS];
};

#define CRAG_DOORBELL_HINTS 8u

/* A doorbell's `waiting`, unless it is 0. */
enum crag_waiting {
	CRAG_POLLER_WAITS = 1,
	CRAG_ENGINE_NAPS, /* on this word. The poller that replaces it wakes the engine */
};

/*
 * A context has one doorbell for each engine: a stack of the QPs that have new work, linked through
 * crag_qp_shared.next. The engine takes the whole stack at once.
 */
struct crag_doorbell {
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t top; /* a QP number, or 0 */
	/* The engine sets this before it sleeps. Whoever clears it must write to the alarm. */
	_Atomic uint32_t asleep;
	/*
	 * A futex word. A poller on `hand_over_cpu` that finds nothing sets it, looks at that
	 * again, and waits. The engine clears it and wakes the poller, within about 100 us.
	 */
	_Atomic uint32_t waiting;
	/* The last QPs that rang. Like `ahead`, they only tell the engine what to prefetch. */
	_Atomic uint32_t rings;
	_Atomic uint32_t recent[CRAG_DOORBELL_HINTS];
};

struct crag_qp_shared {
	/* The engine sets this when it stops watching the send queue. */
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t armed;
	_Atomic uint32_t next;
	_Atomic uint32_t state;	     /* written by the daemon alone */
	_Atomic uint32_t extensions; /* the same: those of enum crag_extension that are on */
	_Atomic uint32_t ahead;	     /* the QP that lies CRAG_DOORBELL_HINTS deeper in the stack */
};

/*
 * Tells the engine of new work, if it asked to be told. Call it after posting sends, and after
 * posting receives to a QP in the error state.
 *
 * A full fence must lie between the last store to `seq` and this call (and the look at `state`).
 * It pairs with the fence between the engine's arming and its last look at the queues.
 *
 * Returns whether the engine is asleep, and the caller must wake it.
 */
static inline bool
crag_doorbell_ring(struct crag_doorbell *bell, struct crag_qp_shared *qp, uint32_t qpn)
{
	if (!atomic_load_explicit(&qp->armed, memory_order_relaxed) ||
	    !atomic_exchange(&qp->armed, 0))
		return false;

	uint32_t top = atomic_load_explicit(&bell->top, memory_order_relaxed);
	uint32_t rings = atomic_load_explicit(&bell->rings, memory_order_relaxed);
	_Atomic uint32_t *oldest = &bell->recent[rings % CRAG_DOORBELL_HINTS];

	atomic_store_explicit(&qp->ahead, atomic_load_explicit(oldest, memory_order_relaxed),
			      memory_order_relaxed);
	atomic_store_explicit(oldest, qpn, memory_order_relaxed);
	atomic_store_explicit(&bell->rings, rings + 1, memory_order_relaxed);
	do
		atomic_store_explicit(&qp->next, top, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&bell->top, &top, qpn));
	return atomic_load(&bell->asleep) && atomic_exchange(&bell->asleep, 0);
}

/* The layout of struct ibv_sge. */
struct crag_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

/*
 * A send request. What follows it in the slot depends on the request:
 *
 *   IBV_SEND_INLINE set    `inline_length` bytes (SEND, WRITE, and always for ATOMIC_WRITE)
 *   atomics                struct crag_wqe_atomic, then the scatter list
 *   IBV_WR_BIND_MW         struct crag_wqe_bind
 *   IBV_WR_TSO             the scatter list; and, ending with the slot, the headers
 *   otherwise              the scatter list
 */
struct crag_send_wqe {
	_Atomic uint32_t seq;
	uint8_t opcode;
	uint8_t flags; /* IBV_SEND_*; the library sets SIGNALED for a QP that signals all */
	uint8_t num_sge;
	uint8_t reserved;
	uint32_t inline_length;
	/* Immediate data in network order; or, in host order, the key to invalidate or rebind. */
	uint32_t imm;
	union {
		struct {
			uint64_t addr;
			uint32_t rkey;
			uint32_t srqn; /* XRC only, for every opcode */
		} remote;	       /* for a bind: the window's new start and new key */
		struct {
			uint32_t ah; /* crag_ah_reply.number */
			uint32_t qpn;
			uint32_t qkey;
		} ud;
		struct {
			uint16_t mss;
			uint16_t header_length;
		} tso;
	};
};
static_assert(sizeof(struct crag_send_wqe) == 32, "the slots of a ring line up with cache lines");

struct crag_wqe_atomic {
	uint64_t compare_add;
	uint64_t swap;
};

struct crag_wqe_bind {
	uint64_t length;
	uint32_t lkey; /* of the region; ignored when a type 1 window is unbound by length 0 */
	uint16_t access;
	uint16_t type; /* 1 from ibv_bind_mw, 2 from a work request */
};

/*
 * A receive request, for a QP or an SRQ. The engine takes requests in order and is done with the
 * slot before the completion appears; an SRQ's requests may complete out of order.
 */
struct crag_recv_wqe {
	_Atomic uint32_t seq;
	uint16_t tag; /* the library's own name for the request, returned in the completion */
	uint8_t num_sge;
	uint8_t reserved[9];
	struct crag_sge sge[];
};
static_assert(sizeof(struct crag_recv_wqe) == 16, "the slots of a ring line up with cache lines");

enum crag_cqe_flags {
	CRAG_CQE_RECV = 1 << 0, /* of a receive queue, whatever the status */
	CRAG_CQE_SRQ = 1 << 1,	/* `queue` is the handle of an SRQ */
};

struct crag_cqe {
	_Atomic uint32_t seq;
	uint32_t queue; /* the handle of the QP or SRQ */
	uint32_t qp_num;
	uint32_t byte_len;
	uint32_t imm;	 /* in network order; or the invalidated key */
	uint32_t src_qp; /* the low 24 bits; the high 8 are ibv_wc.sl */
	uint16_t tag;	 /* of a receive; for a send, the low bits of its position */
	uint8_t opcode;
	uint8_t status;
	uint8_t wc_flags;
	uint8_t flags;
	uint8_t reserved[2];
};
static_assert(sizeof(struct crag_cqe) == 32, "the slots of a ring line up with cache lines");

/* The entry of a CQ that was created with CRAG_CQ_TIMESTAMPS. */
struct crag_cqe_timed {
	struct crag_cqe cqe;
	uint64_t device_ns;
	uint64_t wall_ns;
	uint8_t reserved[16];
};
static_assert(sizeof(struct crag_cqe_timed) == 64, "the slots of a ring line up with cache lines");

enum crag_cq_arm {
	CRAG_ARM_SOLICITED = 1 << 0,
	CRAG_ARM_ANY = 1 << 1,
};

struct crag_cq_shared {
	/* The library's position, stored with release order once it has read all before it. */
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t consumed;
	/*
	 * The library sets a bit and then fences; the engine publishes, fences, and clears the word
	 * as it sends the CQ's handle down the completion channel.
	 */
	_Alignas(CRAG_CACHE_LINE) _Atomic uint32_t arm;
	_Atomic uint32_t armed_at; /* `consumed` when it was last armed; stored before `arm` */
};
