/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Test data. A pattern is an endless stream of bytes named by a number, so two processes agree on
 * a message without exchanging it, and a byte that lands at the wrong offset shows. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set in a pattern's name, it names the complement: a background that differs in every byte. */
#define PATTERN_INVERSE (1ull << 63)

/* The next number of the sequence that `state` stands for. */
uint64_t random_next(uint64_t *state);
uint32_t random_below(uint64_t *state, uint32_t bound);

void pattern_fill(void *bytes, size_t length, uint64_t pattern, size_t offset);
/* The index of the first byte that differs, or `length`. */
size_t pattern_mismatch(const void *bytes, size_t length, uint64_t pattern, size_t offset);
