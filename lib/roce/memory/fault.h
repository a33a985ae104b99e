/* SPDX-License-Identifier: BSD-3-Clause */
/* How an access to client memory tells of its failure, which may be known only later. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

static inline void
crag_blame_raise(const struct crag_blame *blame)
{
	crag_fault_raise(blame->fault, blame->psn, blame->cause);
}

/* Whether an earlier failure has made the access void. */
static inline bool
crag_blame_is_void(const struct crag_blame *blame)
{
	return crag_fault_covers(blame->fault, blame->psn);
}
