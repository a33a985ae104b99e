/* SPDX-License-Identifier: BSD-3-Clause */
/* What the ICRC kernels share. The tables are filled before main and only read after that. */
#pragma once

#include "roce/wire/icrc.h"

/* The CRC register after the eight bytes of ones that stand in for InfiniBand's local header. */
#define ICRC_SEED 0xdebb20e3u
/* CRC-32's polynomial P, bit-reflected like every value here: bit 0 is the x^32 term. */
#define ICRC_POLYNOMIAL 0x1db710641ull
#define ICRC_ONE (1u << 31)
/* Every field that counts as ones lies within this many bytes of the network header's start. */
#define ICRC_MASKED_LEN 64
/* No longer packet is summed without a loop. */
#define ICRC_SHORT_LEN 192

#define ICRC_WIDEST 64
#define ICRC_STREAMS 4
/* From the start of the last whole round to the end of the longest tail and its pad. */
#define ICRC_MAX_DISTANCE (2 * ICRC_STREAMS * ICRC_WIDEST + 8)

struct crag_icrc_tables {
	/* By network. Padded with zeros, so that a kernel need not know where the masks end. */
	_Alignas(ICRC_WIDEST) uint8_t ones[CRAG_NET_GRH + 1][ICRC_SHORT_LEN];
	/* See icrc_weights. A row is padded so that a whole vector can be loaded anywhere. */
	uint64_t weights[8][(ICRC_MAX_DISTANCE + ICRC_WIDEST) / 8 + 1];
	/* For Barrett reduction: floor(x^95 / P), and P. */
	uint64_t barrett[2];
};

extern struct crag_icrc_tables crag_icrc_tables __attribute__((visibility("hidden")));
extern const struct crag_icrc_kernel crag_icrc_128, crag_icrc_256, crag_icrc_512;

void crag_icrc_make_tables(void);

/*
 * The factors for consecutive 64-bit words, of which the first starts `distance` bytes before the
 * packet's end. A word's factor is x^(8 * distance - 33) mod P: the carry-less product of the two
 * is a 96-bit value congruent to that word's share of the CRC.
 */
static inline uint64_t *
icrc_weights(size_t distance)
{
	size_t index = ICRC_MAX_DISTANCE - distance;

	return &crag_icrc_tables.weights[index % 8][index / 8];
}

static inline size_t
icrc_pad(size_t payload)
{
	return -payload & 3;
}

static inline uint64_t
icrc_times_x(uint64_t value)
{
	return (value & 1 ? value ^ ICRC_POLYNOMIAL : value) >> 1;
}

static inline uint64_t
icrc_over_x(uint64_t value)
{
	return value >> 31 ? (value << 1) ^ ICRC_POLYNOMIAL : value << 1;
}
