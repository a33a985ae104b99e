/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The carry-less ICRC kernel, for any vector width. The includer defines the type `vector`,
 * MULTIPLY, and the functions load_part, store_part, widen, broadcast and collapse.
 *
 * A CRC is linear, so each 64-bit word's share depends only on its distance from the end. A short
 * packet is one multiplication a word, all independent, and one reduction. A long one is first
 * folded, a round at a time, into ICRC_STREAMS vectors, which are then treated as a short packet.
 */
#pragma once

#include "roce/wire/icrc_lane.h"

#define WIDTH sizeof(vector)
#define ROUND (ICRC_STREAMS * WIDTH)
/* Shorter payloads are not worth folding. */
#define FOLD_FROM (ROUND + WIDTH)
#define UNROLLED _Pragma("GCC unroll 4")

_Static_assert(CRAG_ICRC_MAX_HEADERS + FOLD_FROM + 3 <= ICRC_MAX_DISTANCE, "weights run out");

enum copy {
	COPY_NOTHING,
	COPY_SUMMED,
	COPY_OTHER,
};

struct payload {
	const uint8_t *from;
	uint8_t *to;
	size_t left;
	enum copy copy; /* known when compiling */
	const uint8_t *other;
};

INLINE vector
load(const void *from)
{
	vector value;

	memcpy(&value, from, WIDTH);
	return value;
}

INLINE vector
multiply(vector words, vector factors)
{
	return MULTIPLY(words, factors, 0x00) ^ MULTIPLY(words, factors, 0x11);
}

INLINE vector
weigh(vector words, size_t distance)
{
	return multiply(words, load(icrc_weights(distance)));
}

/* Keeps the compiler from loading a source twice: another thread may be changing it. */
INLINE vector
pin(vector value)
{
	__asm__("" : "+v"(value));
	return value;
}

INLINE void
advance(struct payload *payload, size_t count)
{
	payload->from += count;
	payload->left -= count;
	if (payload->copy)
		payload->to += count;
	if (payload->copy == COPY_OTHER)
		payload->other += count;
}

INLINE vector
take(struct payload *payload)
{
	vector value = pin(load(payload->from));
	vector copied = payload->copy == COPY_OTHER ? load(payload->other) : value;

	if (payload->copy)
		memcpy(payload->to, &copied, WIDTH);
	advance(payload, WIDTH);
	return value;
}

/* Takes less than a vector. */
INLINE vector
take_part(struct payload *payload, size_t count)
{
	vector value = pin(load_part(payload->from, count));
	vector copied = payload->copy == COPY_OTHER ? load_part(payload->other, count) : value;

	if (payload->copy)
		store_part(payload->to, copied, count);
	advance(payload, count);
	return value;
}

INLINE vector
weigh_headers(const uint8_t *l3, enum crag_network network, size_t headers, size_t distance)
{
	const uint8_t *ones = crag_icrc_tables.ones[network];
	vector seed = widen(_mm_cvtsi32_si128((int)ICRC_SEED));
	const uint64_t *weights = icrc_weights(distance);
	vector sum = {0};
	size_t at;

	for (at = 0; at + WIDTH <= headers; at += WIDTH, weights += WIDTH / 8) {
		sum ^= multiply((load(l3 + at) | load(ones + at)) ^ seed, load(weights));
		seed = (vector){0};
	}
	if (at < headers)
		sum ^= multiply((load_part(l3 + at, headers - at) | load(ones + at)) ^ seed,
				load(weights));
	return sum;
}

/* Adds what is left of the payload, which must be short, and gives the CRC. */
INLINE uint32_t
finish(vector sum, struct payload *payload, size_t pad)
{
	const uint64_t *weights = icrc_weights(payload->left + pad);

	for (; payload->left >= WIDTH; weights += WIDTH / 8)
		sum ^= multiply(take(payload), load(weights));
	if (payload->left)
		sum ^= multiply(take_part(payload, payload->left), load(weights));
	return lane_reduce(collapse(sum));
}

/*
 * Takes every whole round. `before` stands for all earlier bytes, weighed as if the packet ended
 * 8 bytes into the first round: read as 128 bits, that is their worth in its first lane.
 */
INLINE vector
fold(vector before, struct payload *payload, size_t pad)
{
	vector step = broadcast(_mm_loadu_si128((const void *)icrc_weights(ROUND + 8)));
	vector streams[ICRC_STREAMS];
	vector sum = {0};

	UNROLLED
	for (size_t i = 0; i < ICRC_STREAMS; i++)
		streams[i] = take(payload);
	streams[0] ^= widen(collapse(before));
	while (payload->left >= ROUND) {
		UNROLLED
		for (size_t i = 0; i < ICRC_STREAMS; i++)
			streams[i] = multiply(streams[i], step) ^ take(payload);
	}
	UNROLLED
	for (size_t i = 0; i < ICRC_STREAMS; i++)
		sum ^= weigh(streams[i], ROUND - i * WIDTH + payload->left + pad);
	return sum;
}

INLINE uint32_t
run(const uint8_t *l3, enum crag_network network, size_t headers, struct payload payload,
    size_t pad)
{
	vector sum;

	if (payload.left < FOLD_FROM) {
		sum = weigh_headers(l3, network, headers, headers + payload.left + pad);
		return finish(sum, &payload, pad);
	}

	/* A store that straddles two cache lines costs more than a load that does. */
	size_t lead = payload.copy ? -(uintptr_t)payload.to % WIDTH : 0;

	sum = weigh_headers(l3, network, headers, headers + lead + 8);
	if (lead)
		sum ^= weigh(take_part(&payload, lead), lead + 8);
	sum = fold(sum, &payload, pad);
	return finish(sum, &payload, pad);
}

KERNEL __attribute__((noinline)) uint32_t
sum_long(const uint8_t *l3, enum crag_network network, size_t length)
{
	return run(l3, network, ICRC_MASKED_LEN,
		   (struct payload){.from = l3 + ICRC_MASKED_LEN, .left = length - ICRC_MASKED_LEN},
		   0);
}

/* A short packet is all headers as far as the tables go, so it takes a single row of weights. */
KERNEL uint32_t
kernel_sum(const uint8_t *l3, enum crag_network network, size_t length)
{
	if (length > ICRC_SHORT_LEN)
		return sum_long(l3, network, length);
	return lane_reduce(collapse(weigh_headers(l3, network, length, length)));
}

KERNEL uint32_t
kernel_fill(uint8_t *l3, enum crag_network network, size_t headers, const void *from,
	    size_t payload)
{
	/* The copy then overwrites all of this word but the pad. */
	if (icrc_pad(payload))
		memset(l3 + headers + (payload & ~(size_t)3), 0, 4);
	return run(l3, network, headers,
		   (struct payload){from, l3 + headers, payload, COPY_SUMMED, NULL},
		   icrc_pad(payload));
}

KERNEL uint32_t
kernel_drain(const uint8_t *l3, enum crag_network network, size_t headers, void *to, size_t payload)
{
	return run(l3, network, headers,
		   (struct payload){l3 + headers, to, payload, COPY_SUMMED, NULL}, 0);
}

KERNEL uint32_t
kernel_sum_beside(const uint8_t *l3, enum crag_network network, size_t headers, void *to,
		  const void *from, size_t payload)
{
	return run(l3, network, headers,
		   (struct payload){l3 + headers, to, payload, COPY_OTHER, from}, 0);
}
