/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines and prepares the memory that a program registers. Any thread may call these. */
#pragma once

#include <infiniband/verbs.h>

#include "abi/memory.h"
#include "client/verbs/maps.h"

/* The mappings under a region. */
struct vb_pages {
	struct vb_vmas vmas;
	bool writable; /* all of them are, as for the next */
	bool shared;
};

/*
 * Checks that the program itself may access the request's range as the request asks. On success
 * the caller frees `vmas.list`.
 */
int vb_pages_examine(const struct crag_mr_request *request, struct vb_pages *pages);
/* Faults that range in, and says why if it cannot. */
int vb_pages_prepare(const struct crag_mr_request *request, const struct vb_pages *pages);

/* Faults a range in. Returns -ENOMEM also if part of it is not mapped. */
int vb_pages_populate(uint64_t addr, uint64_t length, bool write);

/* Logs why the request's range cannot be registered, and returns `err`. */
int vb_pages_refuse(const struct crag_mr_request *request, int err, const char *why);
