/* SPDX-License-Identifier: BSD-3-Clause */
/* The IP, TCP and UDP headers of a frame that is not RoCE, and their checksums. Any thread. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "roce/wire/headers.h"

/* Offsets in a frame. Every header that it names lies within the bytes that were dissected. */
struct crag_inet {
	uint32_t l3;
	uint32_t l4;
	uint32_t payload; /* behind the TCP or UDP header; 0 without one, as in a fragment */
	uint32_t end;	  /* what the IP header claims, which may be anything */
	uint8_t version;  /* 4 or 6; or 0, and then only `l3` is set */
	uint8_t protocol; /* behind IPv6's hop-by-hop and destination options */
};

/* `length` is at least CRAG_ETH_LEN. */
struct crag_inet crag_inet_dissect(const uint8_t *frame, uint32_t length);

/* Whether the frame holds all of a TCP segment or UDP datagram. */
static inline bool
crag_inet_whole(const struct crag_inet *inet, uint32_t length)
{
	return inet->payload && inet->payload <= inet->end && inet->end <= length;
}

/* Whether it is whole, and all its checksums are right. */
bool crag_inet_intact(const uint8_t *frame, const struct crag_inet *inet, uint32_t length);

/* Does nothing unless the frame is IPv4. */
void crag_inet_sum_network(uint8_t *frame, const struct crag_inet *inet);
/* The frame must be whole. */
void crag_inet_sum_transport(uint8_t *frame, const struct crag_inet *inet);
/* Stores the pseudo-header's sum, from which a NIC goes on. For a large send it has no length. */
void crag_inet_seed_transport(uint8_t *frame, const struct crag_inet *inet, bool large);

/*
 * Sums `length` bytes, whose seed at `field` becomes their checksum. That seed counts `surplus`
 * bytes too many.
 */
void crag_inet_finish_sum(uint8_t *bytes, uint32_t length, uint32_t field, uint16_t surplus);

struct crag_segment {
	uint32_t index;
	uint32_t offset; /* in the payload of the large send */
	uint32_t size;
	bool last;
};

/* Turns a copy of a large send's headers into those of a part of it, but for the checksums. */
void crag_inet_segment(uint8_t *frame, const struct crag_inet *inet, struct crag_segment segment);
