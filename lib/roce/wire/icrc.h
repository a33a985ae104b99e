/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The invariant CRC, alone or fused with the copy of the payload. Any thread may call these; the
 * best kernel for the CPU is chosen when the program starts.
 *
 * `l3` points at a packet's network header (IPv4 without options, IPv6 or GRH). Lengths count from
 * there, reach at least to the end of the BTH, and are multiples of 4. The fields that the ICRC
 * counts as ones are masked on the way; the packet's headers are not changed. The result goes on
 * the wire low byte first. No kernel touches a byte outside the ranges that it is given.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "roce/wire/headers.h"

/* The most that `headers` may be. */
#define CRAG_ICRC_MAX_HEADERS 128

struct crag_icrc_kernel {
	const char *name;
	/* The ICRC of `length` bytes. */
	uint32_t (*sum)(const uint8_t *l3, enum crag_network network, size_t length);
	/*
	 * Copies `payload` bytes, any number, from `from` to behind the headers, adds the zero pad,
	 * and returns the ICRC of it all. It sums the bytes that it stored, so another thread may
	 * be changing the source, and reads nothing outside the source.
	 */
	uint32_t (*fill)(uint8_t *l3, enum crag_network network, size_t headers, const void *from,
			 size_t payload);
	/* Copies a payload of a multiple of 256 bytes to `to`, and returns the packet's ICRC. */
	uint32_t (*drain)(const uint8_t *l3, enum crag_network network, size_t headers, void *to,
			  size_t payload);
	/*
	 * The same, but the bytes that it copies are as many others, at `from`. So one packet can
	 * be stored, once it has passed, in the time that it takes to check the next.
	 */
	uint32_t (*sum_beside)(const uint8_t *l3, enum crag_network network, size_t headers,
			       void *to, const void *from, size_t payload);
};

extern struct crag_icrc_kernel crag_icrc;

/* The kernels that this CPU can run, from the portable one at 0 to the best; then NULL. */
const struct crag_icrc_kernel *crag_icrc_available(unsigned int index);
