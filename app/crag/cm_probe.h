/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One round trip of RoCE that needs no program at the far end: a connection request for port 0,
 * where nothing can listen, which the peer's connection manager rejects. Main thread only.
 */
#pragma once

#include "abi/cm.h"
#include "device.h"

enum cm_probe_outcome {
	CM_PROBE_REPLIED,
	CM_PROBE_NO_ROUTE,
	CM_PROBE_NO_NEIGHBOUR,
	CM_PROBE_TIMEOUT,
	CM_PROBE_FAILED, /* the device says why */
};

struct cm_probe_result {
	struct crag_cm_info path; /* unless there is no route */
	double round_trip;	  /* in seconds */
};

/* Waits up to `seconds` for the neighbour, and as long again for the answer. */
enum cm_probe_outcome cm_probe(struct device *device, const union crag_cm_address *host,
			       double seconds, struct cm_probe_result *result);

/*
 * Returns whether the port, the route or the neighbour is at fault, or the daemon. The device's
 * `why` then has the cause and the cure.
 */
bool cm_probe_explain(struct device *device, enum cm_probe_outcome outcome, const char *host);
