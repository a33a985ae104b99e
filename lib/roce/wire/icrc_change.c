/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/wire/icrc_change.h"

#include "roce/wire/icrc_private.h"

#define DISTANCES (CRAG_MAX_FRAME / 4 + 1)

/* x to the power of 32 times the index, and its inverse, mod P. */
static uint32_t powers[DISTANCES], inverses[DISTANCES];

__attribute__((constructor)) static void
make_powers(void)
{
	uint64_t power = ICRC_ONE, inverse = ICRC_ONE;

	for (int i = 0; i < DISTANCES; i++) {
		powers[i] = power;
		inverses[i] = inverse;
		for (int bit = 0; bit < 32; bit++) {
			power = icrc_times_x(power);
			inverse = icrc_over_x(inverse);
		}
	}
}

static uint32_t
multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1, b = icrc_times_x(b))
		product ^= -(a >> 31) & b;
	return product;
}

uint32_t
crag_icrc_effect(uint32_t change, uint32_t distance)
{
	return multiply(change, powers[distance / 4]);
}

uint32_t
crag_icrc_cause(uint32_t effect, uint32_t distance)
{
	return multiply(effect, inverses[distance / 4]);
}
