/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The packets of selective repeat, which doc/selective-repeat.md specifies: the offer, the probe
 * and the selective ACK (SACK). Any thread may call these.
 */
#pragma once

#include "roce/wire/mad.h"
#include "roce/wire/packet.h"

#define CRAG_SELECTIVE_VERSION 1
#define CRAG_PATHS 32
#define CRAG_GENERATIONS (CRAG_BTH_GENERATION_MASK + 1)

struct crag_probe {
	uint32_t psn; /* the requester has sent all before it */
	uint32_t nonce;
	uint32_t number;
	uint32_t time;
	uint8_t survey; /* 0, unless it tries a path */
	uint8_t path;
};

/* A probe in a MAD, which is harmless to a peer that is not Crag. */
struct crag_offer {
	uint32_t dest_qpn;
	uint32_t src_qpn;
	struct crag_probe probe;
};

/* Its payload is a bitmap of the PSNs that are held, from the multiple of 64 at or below `psn`. */
struct crag_sack {
	uint32_t psn;	 /* the responder has executed all before it */
	uint32_t served; /* and has sent every response before this one */
	uint32_t number;
	uint32_t generation;
	uint32_t time;		 /* by the responder's clock */
	struct crag_probe probe; /* the newest that has come, without its path */
	uint32_t paths;		 /* of its survey, that reached the QP's own engine */
	uint16_t duplicates;
	uint8_t read_depth;
	bool prompt; /* it is the first to answer that probe */
};

/* These write and read what follows the BTH. The PSN is the BTH's. */
void crag_probe_put(uint8_t *at, const struct crag_probe *probe);
/* Returns false for another version. */
bool crag_probe_get(const struct crag_packet *packet, struct crag_probe *probe);
void crag_sack_put(uint8_t *at, const struct crag_sack *sack);
void crag_sack_get(const struct crag_packet *packet, struct crag_sack *sack);

/* Writes the DETH and the MAD. */
void crag_offer_put(uint8_t *deth, const struct crag_offer *offer);
/* Whether the packet is an offer of this version. The ICRC is left to the caller. */
bool crag_offer_get(const struct crag_packet *packet, struct crag_offer *offer);

/* Of a READ response or an atomic's result. */
static inline uint8_t
crag_bth_generation(const uint8_t *bth)
{
	return bth[8] & CRAG_BTH_GENERATION_MASK;
}
