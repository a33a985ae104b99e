/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The copying way to client memory. An engine queues the copies of a burst and runs them with as
 * few system calls as the client's way allows. Each engine has its own copier.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A client's address space. */
struct crag_space {
	pid_t pid;
	int mem; /* its /proc/PID/mem, which it opened itself; or -1 */
	/* process_vm_readv and _writev may be used. Cleared if the kernel refuses them. */
	_Atomic bool by_pid;
};

/* The earliest failure of one side of a QP. Nothing at or after `psn` takes effect. */
struct crag_fault {
	uint32_t psn;
	uint8_t cause; /* the owner's own code; 0 while there is no failure */
};

static inline bool
crag_fault_covers(const struct crag_fault *fault, uint32_t psn)
{
	return fault->cause && (int32_t)(psn - fault->psn) >= 0;
}

static inline void
crag_fault_raise(struct crag_fault *fault, uint32_t psn, uint8_t cause)
{
	if (!crag_fault_covers(fault, psn))
		*fault = (struct crag_fault){psn, cause};
}

/* Who is told if an access to memory fails, and what. */
struct crag_blame {
	struct crag_fault *fault;
	uint32_t psn;
	uint8_t cause;
};

enum crag_copy_kind {
	CRAG_COPY_LOAD,
	CRAG_COPY_STORE,
	CRAG_COPY_STORE_LAST, /* begins only when the stores before it have ended */
};

struct crag_copy {
	void *local; /* must last until the copier has run */
	uint64_t addr;
	uint32_t length;
	enum crag_copy_kind kind;
	struct crag_blame blame;
};

#define CRAG_COPIER_SIZE 256

struct crag_copier {
	struct crag_space *space;
	unsigned int count;
	struct crag_copy copies[CRAG_COPIER_SIZE];
};

/* Copies take effect in the order of their queueing. This may run those queued earlier. */
void crag_copier_add(struct crag_copier *copier, struct crag_space *space,
		     const struct crag_copy *copy);

void crag_copier_run(struct crag_copier *copier);

static inline void
crag_copier_finish(struct crag_copier *copier)
{
	if (copier->count)
		crag_copier_run(copier);
}
