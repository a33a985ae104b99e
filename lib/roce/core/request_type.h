/* SPDX-License-Identifier: BSD-3-Clause */
/* The one table that says what each opcode of a send request does. Any thread may read it. */
#pragma once

#include <stdint.h>

/* A bit of `transports`. */
#define CRAG_ON(transport) (1 << ((transport) >> 5))

enum crag_request_kind {
	CRAG_REQUEST_INVALID,
	CRAG_REQUEST_LOCAL, /* nothing goes on the wire */
	CRAG_REQUEST_SEND,
	CRAG_REQUEST_WRITE,
	/* From here on an ACK is not enough: the request has a response of its own. */
	CRAG_REQUEST_READ,
	CRAG_REQUEST_ATOMIC,
	CRAG_REQUEST_ATOMIC_WRITE,
};

struct crag_request_type {
	uint8_t kind;
	uint8_t completion;   /* enum ibv_wc_opcode */
	uint8_t transports;   /* a bit for each value of the opcode's high three bits */
	uint8_t operation[4]; /* of a packet, by first + 2 * last */
};

#define CRAG_REQUEST_TYPES 32
extern const struct crag_request_type crag_request_types[CRAG_REQUEST_TYPES];
