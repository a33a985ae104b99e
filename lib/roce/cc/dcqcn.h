/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN for connected QPs: answering marks with CNPs, and pacing a QP that has been sent one.
 * Only a QP's engine may call these. doc/congestion.md has the design.
 */
#pragma once

#include "roce/cc/rate.h"
#include "roce/wire/ecn.h"
#include "roce/wire/packet.h"

struct crag_qp;
struct crag_worker;

/* Of a device. Set it before the workers are made. */
struct crag_congestion_config {
	bool dcqcn;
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
		.max_in_flight = 1 << 20,                                                          \
		.rate = {.line = CRAG_ASSUMED_KBPS,                                                \
			 .least = 10000,                                                           \
			 .step = 5000,                                                             \
			 .period_ns = 100000},                                                     \
	}

enum crag_congestion_flag {
	CRAG_CONGESTION_OWES_CNP = 1 << 0,
	CRAG_CONGESTION_PACED = 1 << 1,
};

/* Of a QP, whose `congested` has the flags. It is not touched while there is no congestion. */
struct crag_congestion {
	struct crag_rate rate;
	uint64_t send_at; /* when what has been sent is paid for */
	uint64_t cnp_at;  /* no CNP is owed for a packet before then */
};

/* What an engine knows of the frames that are waiting for it. */
enum crag_pressure {
	CRAG_PRESSURE_NONE,
	/* It has long been behind, and cannot tell how far: a lost packet shows an overflow. */
	CRAG_PRESSURE_UNKNOWN,
	CRAG_PRESSURE_HIGH, /* its queue is half full */
};

/* Call it before a round's packets. While it is high, every ECN-capable packet counts as marked. */
void crag_worker_set_pressure(struct crag_worker *worker, enum crag_pressure pressure);

/* `calm` is the worker's: the highest ECN field that needs no look from the next function. */
static inline bool
crag_congestion_suspected(const struct crag_packet *packet, uint8_t calm)
{
	return (crag_traffic_class(packet->l3, packet->network) & CRAG_ECN_MASK) > calm;
}

/* Before the packet is executed. It has come from the QP's peer, and its ICRC is unchecked. */
void crag_congestion_notice(struct crag_qp *qp, const struct crag_packet *packet);

/* `qp` is the one that the CNP names, or NULL. */
void crag_congestion_take_cnp(struct crag_worker *worker, struct crag_qp *qp,
			      const struct crag_packet *packet);

/* Makes the packets of a QP that has just been given its route ECN-capable. */
void crag_congestion_adopt_route(struct crag_qp *qp);

/*
 * Around the turn of a QP that is `congested`. The first sends what is never held back, and lowers
 * `limit` to what the rate allows. The second pays for the frames from `first` on, and returns
 * whether the QP may go on at once.
 */
unsigned int crag_congestion_begin_turn(struct crag_qp *qp, uint64_t hop, unsigned int limit);
bool crag_congestion_end_turn(struct crag_qp *qp, unsigned int first, bool more);
