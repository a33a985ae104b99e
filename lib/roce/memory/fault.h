/* SPDX-License-Identifier: BSD-3-Clause */
/* How an access to client memory reports its failure, which may be known only later. */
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

/* The fault that an access to memory raises if it fails, and with which PSN and cause. */
struct crag_fault_target {
	struct crag_fault *fault;
	uint32_t psn;
	uint8_t cause;
};

static inline void
crag_fault_report(const struct crag_fault_target *on_fault)
{
	crag_fault_raise(on_fault->fault, on_fault->psn, on_fault->cause);
}

/* Whether an earlier failure has cancelled the access. */
static inline bool
crag_fault_cancels(const struct crag_fault_target *on_fault)
{
	return crag_fault_covers(on_fault->fault, on_fault->psn);
}
