/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One round trip of RoCE that needs no program at the far end: a connection request for port 0,
 * where nothing can listen, which the peer's connection manager rejects. Main thread only.
 */
#pragma once

#include "abi/cm.h"
#include "device.h"

enum knock_outcome {
	KNOCK_ANSWERED,
	KNOCK_NO_ROUTE,
	KNOCK_NO_NEIGHBOUR,
	KNOCK_SILENCE,
	KNOCK_FAILED, /* the device says why */
};

struct knock {
	struct crag_cm_info path; /* unless there is no route */
	double round_trip;	  /* in seconds */
};

/* Waits up to `seconds` for the neighbour, and as long again for the answer. */
enum knock_outcome knock(struct device *device, const union crag_cm_address *host, double seconds,
			 struct knock *result);
