/* SPDX-License-Identifier: BSD-3-Clause */
/* The BTH's opcodes, and the one table that says what each of them carries. */
#pragma once

#include <stdint.h>

/* An opcode is a transport in its high three bits and an operation in its low five. */
enum crag_transport {
	CRAG_RC = 0x00,
	CRAG_UC = 0x20,
	CRAG_UD = 0x60,
	CRAG_XRC = 0xa0,
};
#define CRAG_TRANSPORT_MASK 0xe0

enum crag_operation {
	CRAG_SEND_FIRST,
	CRAG_SEND_MIDDLE,
	CRAG_SEND_LAST,
	CRAG_SEND_LAST_IMM,
	CRAG_SEND_ONLY,
	CRAG_SEND_ONLY_IMM,
	CRAG_WRITE_FIRST,
	CRAG_WRITE_MIDDLE,
	CRAG_WRITE_LAST,
	CRAG_WRITE_LAST_IMM,
	CRAG_WRITE_ONLY,
	CRAG_WRITE_ONLY_IMM,
	CRAG_READ_REQUEST,
	CRAG_READ_FIRST,
	CRAG_READ_MIDDLE,
	CRAG_READ_LAST,
	CRAG_READ_ONLY,
	CRAG_ACK,
	CRAG_ATOMIC_ACK,
	CRAG_COMPARE_SWAP,
	CRAG_FETCH_ADD,
	CRAG_SEND_LAST_INV = 0x16,
	CRAG_SEND_ONLY_INV,
	CRAG_ATOMIC_WRITE = 0x1d,	 /* answered like a READ of no bytes */
	CRAG_MASKED_COMPARE_SWAP = 0xd3, /* whole opcodes of the manufacturer's range, for RC */
	CRAG_MASKED_FETCH_ADD,
	CRAG_PROBE = 0xd8, /* these two are for RC and XRC: see selective.h */
	CRAG_SACK,
	CRAG_CNP = 0x81, /* a whole opcode */
};

enum crag_opcode_flags {
	CRAG_IS_SEND = 1 << 0,
	CRAG_IS_WRITE = 1 << 1,
	CRAG_IS_READ = 1 << 2, /* the request or a response */
	CRAG_IS_ATOMIC = 1 << 3,
	CRAG_IS_ATOMIC_WRITE = 1 << 4,
	CRAG_IS_RESPONSE = 1 << 5,
	CRAG_IS_FIRST = 1 << 6,
	CRAG_IS_LAST = 1 << 7,
	CRAG_HAS_PAYLOAD = 1 << 8,
	CRAG_HAS_RETH = 1 << 9,
	CRAG_HAS_AETH = 1 << 10,
	CRAG_HAS_IMM = 1 << 11,
	CRAG_HAS_IETH = 1 << 12,
	CRAG_HAS_MASKS = 1 << 13, /* behind the AtomicETH: for its swap or add, and its compare */
	CRAG_IS_SELECTIVE = 1 << 14, /* a probe or a SACK */
};

/*
 * Offsets count from the BTH. The DETH or XRCETH comes right behind it, and the immediate or the
 * key to invalidate is the last header.
 */
struct crag_opcode {
	uint16_t flags;
	uint8_t extension; /* where the RETH, AtomicETH or AETH lies */
	uint8_t length;	   /* of all headers; 0 for an opcode that does not exist */
};

extern const struct crag_opcode crag_opcodes[256];
