/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A CRC is linear, so a change to a packet changes its ICRC by an amount that depends on nothing
 * else in the packet. A change is the XOR of an old and a new word: four bytes, read low byte
 * first, that begin `distance` bytes before the ICRC. That is a multiple of 4, and no more than
 * CRAG_MAX_FRAME. Any thread may call these.
 */
#pragma once

#include <stdint.h>

/* What the change does to the ICRC. */
uint32_t crag_icrc_effect(uint32_t change, uint32_t distance);
/* The one change to that word which has this effect. */
uint32_t crag_icrc_cause(uint32_t effect, uint32_t distance);
