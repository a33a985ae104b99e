/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a received frame. It checks every length, and leaves the ICRC to the caller. */
#pragma once

#include <stdbool.h>

#include "roce/wire/address.h"
#include "roce/wire/headers.h"
#include "roce/wire/icrc.h"
#include "roce/wire/opcode.h"

struct crag_packet {
	const uint8_t *l3;
	const uint8_t *bth;
	const uint8_t *payload;
	uint32_t length; /* from l3 up to the ICRC */
	uint32_t size;	 /* of the payload, without the pad */
	uint32_t qpn;
	uint32_t psn;
	struct crag_opcode op;
	uint16_t vlan; /* or CRAG_NO_VLAN */
	uint8_t network;
	uint8_t opcode;
	bool ack_request;
	/* Parsing clears these two, and whoever received the frame may set them. */
	bool handed_over; /* it arrived on another engine's queue */
	void *buffer;	  /* for crag_buffer_ops, if the frame can be kept */
};

enum crag_parse {
	CRAG_PARSE_ROCE,
	CRAG_PARSE_OTHER, /* not RoCE: the kernel's business */
	CRAG_PARSE_MALFORMED,
};

enum crag_parse crag_packet_parse(const uint8_t *frame, uint32_t length,
				  struct crag_packet *packet);

struct crag_gid crag_packet_source(const struct crag_packet *packet);
struct crag_gid crag_packet_destination(const struct crag_packet *packet);

/* The 40 bytes that lead a UD receive. */
void crag_packet_grh(const struct crag_packet *packet, uint8_t grh[CRAG_GRH_LEN]);

/* Moves the packet to `bytes`, which must have room for its `length` and its ICRC. */
void crag_packet_move(struct crag_packet *packet, uint8_t *bytes);

static inline uint32_t
crag_packet_icrc(const struct crag_packet *packet)
{
	return __builtin_bswap32(crag_get32(packet->l3 + packet->length));
}

static inline bool
crag_packet_intact(const struct crag_packet *packet)
{
	return crag_icrc.sum(packet->l3, packet->network, packet->length) ==
	       crag_packet_icrc(packet);
}

static inline const uint8_t *
crag_packet_extension(const struct crag_packet *packet)
{
	return packet->bth + packet->op.extension;
}

/* The immediate or the key to invalidate, as a big-endian number. */
static inline uint32_t
crag_packet_imm(const struct crag_packet *packet)
{
	return crag_get32(packet->payload - CRAG_IMM_LEN);
}

/* Ignores the top bit, which tells full members of a partition from limited ones. */
static inline bool
crag_packet_has_pkey(const struct crag_packet *packet, uint16_t pkey)
{
	return !((crag_get16(packet->bth + 2) ^ pkey) & 0x7fff);
}
