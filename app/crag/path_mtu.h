/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the largest RoCE MTU that the path to a host carries. A host that runs no program answers
 * only RoCE packets of 256 bytes, so this sends IP packets of the right sizes. Main thread only.
 */
#pragma once

#include "echo.h"

struct path_mtu {
	bool replies;		     /* small packets; if not, nothing is known */
	bool both_ways;		     /* the answers were as large as the requests */
	unsigned int mtu;	     /* 0 if none is known to pass */
	struct echo_result obstacle; /* what the next larger one met */
};

/* The link MTU that a RoCE MTU needs. */
unsigned int path_mtu_link(unsigned int mtu);

/* Whether a small packet is answered, in a few tries within about that time. */
bool path_mtu_echoes(struct echo *echo, double seconds);

/* Tries `most` and those below it. With 0 it only learns whether the host answers. */
struct path_mtu path_mtu_find(const struct crag_cm_info *path, unsigned int most, double seconds);
