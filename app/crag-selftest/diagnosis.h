/* SPDX-License-Identifier: BSD-3-Clause */
/* Names the likely cause of a failure, from the counters and from probes. Main thread only. */
#pragma once

#include "abi/cm.h"
#include "failure.h"
#include "observer.h"

#define ICRC_CAUSE                                                                                 \
	"packets arrive with a wrong ICRC, so something changes them on the way. Remove NAT and "  \
	"anything else that rewrites the IP ID, the addresses or the ports, and check the cable"

/*
 * Ends a report with the counters and the verdict, and returns the exit status. `observer` is NULL
 * if the device is not Crag's. `path` is NULL where there is no peer to probe. Probes may take a
 * few times `timeout`.
 */
int diagnosis_report(const struct failure *failure, struct observer *observer,
		     const struct crag_cm_info *path, double timeout);
