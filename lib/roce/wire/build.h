/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes an outgoing packet's transport headers and its ICRC. Any thread may call these. */
#pragma once

#include "roce/wire/route.h"

struct crag_bth {
	uint32_t qpn;
	uint32_t psn;
	uint8_t opcode;
	bool solicited;
	bool ack_request;
};

/* The BTH's last word. */
static inline void
crag_put_psn(uint8_t *bth, uint32_t psn, bool ack_request)
{
	crag_put32(bth + 8, (ack_request ? CRAG_BTH_ACK_REQUEST : 0) | (psn & CRAG_24_BITS));
}

/* `pad` is the number of zero bytes behind the payload. */
static inline void
crag_put_bth(uint8_t *at, struct crag_bth bth, uint16_t pkey, uint32_t pad)
{
	uint32_t flags = (bth.solicited ? CRAG_BTH_SOLICITED : 0) | pad << CRAG_BTH_PAD_SHIFT;

	crag_put32(at, (uint32_t)bth.opcode << 24 | flags << 16 | pkey);
	crag_put32(at + 4, bth.qpn & CRAG_24_BITS);
	crag_put_psn(at, bth.psn, bth.ack_request);
}

static inline void
crag_put_deth(uint8_t *deth, uint32_t qkey, uint32_t source_qpn)
{
	crag_put32(deth, qkey);
	crag_put32(deth + 4, source_qpn);
}

static inline void
crag_put_reth(uint8_t *reth, uint64_t addr, uint32_t rkey, uint32_t length)
{
	crag_put64(reth, addr);
	crag_put32(reth + 8, rkey);
	crag_put32(reth + 12, length);
}

/* Zeroes the pad behind a payload of `size` bytes. Call it before the payload is copied. */
static inline void
crag_put_pad(uint8_t *payload, uint32_t size)
{
	if (size & 3)
		crag_put32(payload + (size & ~3u), 0);
}

/* Unlike every other field, the ICRC goes on the wire low byte first. */
static inline void
crag_put_icrc(uint8_t *at, uint32_t icrc)
{
	crag_put32(at, __builtin_bswap32(icrc));
}

/* Appends the ICRC to a complete packet, which has `length` bytes from its network header on. */
static inline void
crag_packet_seal(uint8_t *l3, enum crag_network network, uint32_t length)
{
	crag_put_icrc(l3 + length, crag_icrc.sum(l3, network, length));
}
