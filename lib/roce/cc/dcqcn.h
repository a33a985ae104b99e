/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN's settings, and the state that it keeps for a QP. roce/rc/congestion.h applies them, and
 * doc/congestion.md has the design.
 */
#pragma once

#include "roce/cc/rate.h"

/* Of a device. Change it only while all its engines are held between rounds. */
struct crag_congestion_config {
	bool dcqcn;
	bool early_resend;
	bool selective_repeat;
	bool multipath;
	uint8_t cnp_dscp;
	uint8_t cnp_priority; /* in the VLAN tag */
	uint32_t cnp_interval_ns;
	uint32_t max_in_flight; /* bytes, of one QP */
	struct crag_rate_config rate;
};

/* For a link that does not know its speed. */
#define CRAG_ASSUMED_KBPS 100000000

#define CRAG_CONGESTION_DEFAULTS                                                                   \
	{                                                                                          \
		.dcqcn = true, .cnp_dscp = 48, .cnp_priority = 6, .cnp_interval_ns = 4000,         \
		.early_resend = true, .selective_repeat = true, .multipath = true,                 \
		.max_in_flight = 32 << 20,                                                         \
		.rate = {.line = CRAG_ASSUMED_KBPS,                                                \
			 .least = 10000,                                                           \
			 .step = 5000,                                                             \
			 .period_ns = 100000},                                                     \
	}

enum crag_congestion_flag {
	CRAG_CONGESTION_CNP_DUE = 1 << 0,
	CRAG_CONGESTION_PACED = 1 << 1,
};

/* Of a QP, whose `congested` has the flags. It is not touched while there is no congestion. */
struct crag_congestion {
	struct crag_rate rate;
	uint64_t send_at; /* the earliest time at which the rate allows another frame */
	uint64_t cnp_at;  /* the earliest time for another CNP */
};

/* What an engine knows of the frames that are waiting for it. */
enum crag_pressure {
	CRAG_PRESSURE_NONE,
	/* It has long been behind, and cannot tell how far: a lost packet shows an overflow. */
	CRAG_PRESSURE_UNKNOWN,
	CRAG_PRESSURE_HIGH, /* its queue is half full */
};
