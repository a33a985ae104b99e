/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads a fuzzer's input as a row of choices. Past its end every choice is 0, and 0 always stands
 * for the ordinary, valid case. So random bytes make a plausible story, and no seeds are stored.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
/* One of the numbers. All of them are evaluated, so none may take from the input. */
#define ONE_OF(...)                                                                                \
	((const uint64_t[]){__VA_ARGS__}[below(COUNT(((const uint64_t[]){__VA_ARGS__})))])

#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reports a broken invariant where the sanitizers report, and aborts. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

void input_begin(const uint8_t *data, size_t size);
bool input_left(void);
void take_bytes(void *to, size_t size);
uint64_t take(size_t bytes);
uint32_t below(uint32_t limit);
/* True for one byte value in sixteen. */
bool rarely(void);
/* A number at or near an edge of some integer type, or any at all. */
uint64_t extreme(void);
/* The usual value, and rarely an extreme one. */
uint64_t mostly(uint64_t usual);
/* Overwrites a few bytes or words. */
void spoil(void *bytes, size_t size);
