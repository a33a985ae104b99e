/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's side of completion queues and receive queues. Positions are private; of what the
 * client writes, only copies are checked and used.
 *
 * A queue that QPs of several engines use is `shared`, and only then locked.
 */
#pragma once

#include <stdbool.h>

#include "abi/rings.h"
#include "roce/core/event.h"
#include "roce/memory/table.h"

struct crag_worker;

struct crag_ring {
	uint8_t *slots;
	uint32_t mask;
	uint32_t stride;
};

static inline void *
crag_ring_slot(const struct crag_ring *ring, uint32_t position)
{
	return ring->slots + (size_t)(position & ring->mask) * ring->stride;
}

/* Every kind of slot begins with its `seq`. */
static inline bool
crag_ring_has(const struct crag_ring *ring, uint32_t position)
{
	const _Atomic uint32_t *seq = crag_ring_slot(ring, position);

	return atomic_load_explicit(seq, memory_order_acquire) == position + 1;
}

/* Copies what a client may be changing, and keeps the compiler from reading it again. */
#define CRAG_COPY_OUT(to, from)                                                                    \
	do {                                                                                       \
		__builtin_memcpy((to), (from), sizeof(*(to)));                                     \
		atomic_signal_fence(memory_order_seq_cst);                                         \
	} while (0)

struct crag_sharing {
	struct crag_lock lock;
	_Atomic bool shared;
};

/* Returns whether it locked, for crag_sharing_leave: `shared` may be set meanwhile. */
static inline bool
crag_sharing_enter(struct crag_sharing *sharing)
{
	bool shared = atomic_load_explicit(&sharing->shared, memory_order_relaxed);

	if (shared)
		crag_lock(&sharing->lock);
	return shared;
}

static inline void
crag_sharing_leave(struct crag_sharing *sharing, bool locked)
{
	if (locked)
		crag_unlock(&sharing->lock);
}

struct crag_cq {
	struct crag_ring ring;
	uint32_t produced;
	uint32_t consumed; /* as last read from `shared` */
	struct crag_cq_shared *shared;
	struct crag_sharing sharing;
	bool overrun;
	int channel; /* the daemon's end of the completion channel, or -1 */
	uint32_t handle;
	_Atomic uint32_t events_owed; /* that did not fit the channel */
	struct crag_event_source events;
};

/*
 * Adds a completion; crag_cq_notify must follow in the same round. Fails once the CQ has overrun.
 */
int crag_cq_push(struct crag_worker *worker, struct crag_cq *cq, const struct crag_cqe *cqe,
		 bool solicited);

/* Sends an event for each armed CQ that this worker has added to. */
void crag_cq_notify(struct crag_worker *worker);

/* Sends one event down the channel without waiting. Any thread may call it. */
bool crag_cq_send_event(const struct crag_cq *cq);

/* Moves the unpolled entries to another ring. Returns -EINVAL if they are more than `entries`. */
int crag_cq_move(struct crag_cq *cq, const struct crag_ring *ring, uint32_t entries);

/* A QP's own receive queue, or an SRQ. */
struct crag_rq {
	struct crag_entry entry; /* of an XRC SRQ */
	struct crag_ring ring;
	uint32_t position;
	uint32_t max_sge;
	uint32_t handle;
	_Atomic uint32_t limit; /* the control thread sets it */
	struct crag_sharing sharing;
	bool is_srq;
	const void *pd;
	const void *xrcd;
	struct crag_cq *cq; /* of an XRC SRQ */
	struct crag_event_source events;
};

/* A receive request, copied out of its ring. */
struct crag_receive {
	struct crag_sge *sge; /* room for the queue's max_sge */
	uint64_t room;
	uint16_t tag;
	uint8_t num_sge;
	bool held;
};

/* Takes the next request. One with too many entries is taken as having none. */
bool crag_rq_take(struct crag_worker *worker, struct crag_rq *rq, struct crag_receive *receive);
