/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The way to memory that the daemon can neither map nor pin: a thread of the client does the copy,
 * so that no page fault reaches the daemon. Engines call these, and never wait.
 *
 * An access to such memory is deferred, and so is every store and atomic of the same QP behind it.
 * Together they make a job, whose accesses take effect in order. An access finds its region again
 * when its turn comes, and fails if that has gone.
 */
#pragma once

#include "roce/memory/access.h"

enum crag_access_kind {
	CRAG_ACCESS_LOAD,
	CRAG_ACCESS_STORE,
	CRAG_ACCESS_ATOMIC, /* a relayed one is a load, and then becomes a store */
};

struct crag_access {
	STAILQ_ENTRY(crag_access) link;
	uint64_t serial; /* of the region */
	uint64_t offset;
	uint32_t key;
	uint32_t length;
	uint8_t kind;
	bool last;
	struct crag_fault_target on_fault;
	uint8_t *to; /* of a load; it must last as long as the job */
	/*
	 * Of a relayed atomic: its word's claim and lock, and the count of atomics before its load.
	 */
	struct crag_claim *claim;
	struct crag_lock *lock;
	uint32_t atomics;
	uint8_t loads;
	bool holds_claim;
	/* While it is in a ring: its copy, how far into that it lies, and where its bytes are. */
	uint32_t copy;
	uint32_t lead;
	uint32_t place;
	_Alignas(uint64_t) uint8_t bytes[]; /* of a store; or a struct crag_atomic */
};

TAILQ_HEAD(crag_relay_jobs, crag_relay_job);

struct crag_relay_job {
	TAILQ_ENTRY(crag_relay_job) link;
	struct crag_relay_jobs *list; /* that it is on */
	struct crag_accesses accesses;
	uint64_t epoch;	 /* the engine's, when the keys were checked */
	uint64_t before; /* the result of its atomic */
	bool cancelled;	 /* nothing more goes to a ring, and what is there has no effect here */
	/* While its first accesses are in a ring: how many, and the positions behind them. */
	uint32_t submitted;
	uint32_t end;
	uint32_t end_of_bytes;
};

/* One engine's side of one client's ring. */
struct crag_relay {
	_Alignas(CRAG_CACHE_LINE) struct crag_relay_ring *ring;
	int socket;
	uint32_t produced, consumed;
	uint32_t bytes_produced, bytes_consumed;
	struct crag_relay_jobs submitted;
	struct crag_relay_jobs waiting; /* for room */
	bool listed;
	LIST_ENTRY(crag_relay) link;
	_Atomic uint64_t epoch; /* at most that of its oldest job; UINT64_MAX without one */
};

/* One engine's jobs. */
struct crag_relays {
	const struct crag_table *keys;
	struct crag_atomic_locks *locks;
	struct crag_copier *copier;
	unsigned int engine;
	LIST_HEAD(, crag_relay) busy;
	struct crag_relay_jobs unclaimed; /* whose next access is an atomic on a claimed word */
	struct crag_relay_jobs finished;  /* for their owners to take */
};

void crag_defer_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
		     const struct crag_fault_target *on_fault);
void crag_defer_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		      uint32_t length, bool last, const struct crag_fault_target *on_fault);
void crag_defer_atomic(struct crag_copier *copier, struct crag_span span,
		       const struct crag_atomic *atomic, const struct crag_fault_target *on_fault);
/* Raises the fault of each, and frees it. */
void crag_accesses_fail(struct crag_accesses *accesses);

void crag_relays_init(struct crag_relays *relays, const struct crag_table *keys,
		      struct crag_atomic_locks *locks, struct crag_copier *copier,
		      unsigned int engine);
/* The job comes to be among the finished ones, at once or in crag_relays_poll. */
void crag_relays_start(struct crag_relays *relays, struct crag_relay_job *job);
/* For a started job that is now `cancelled`. It finishes once none of its accesses is in a ring. */
void crag_relays_cancel(struct crag_relays *relays, struct crag_relay_job *job);
void crag_relays_poll(struct crag_relays *relays);

/* Any thread may call this, for a relay that no engine knows. */
void crag_relay_init(struct crag_relay *relay, struct crag_relay_ring *ring, int socket);
/* For a client whose regions have gone: fails what it has not answered. */
void crag_relay_close(struct crag_relays *relays, struct crag_relay *relay);
