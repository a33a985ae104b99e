/* SPDX-License-Identifier: BSD-3-Clause */
/* Examines and prepares the memory that a program registers. Any thread may call these. */
#pragma once

#include <stdbool.h>

#include "abi/control.h"

/* The shared object behind a region. */
struct vb_backing {
	int fd; /* or -1 */
	bool borrowed;
};

/*
 * Checks that the program itself may access the request's range as the request asks, faults it in,
 * and sets the request's flags and file offset. On success `backing` must be released.
 */
int vb_pages_prepare(struct crag_mr_request *request, struct vb_backing *backing);
void vb_backing_release(struct vb_backing *backing);

/* Faults a range in. Returns -ENOMEM also if part of it is not mapped. */
int vb_pages_populate(uint64_t addr, uint64_t length, bool write);
