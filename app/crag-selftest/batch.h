/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A batch is messages of one operation and size that lie side by side in both ends' buffers. This
 * says what those buffers hold before and after it. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#define BATCH_MAX_COUNT 256u
#define BATCH_MAX_BYTES (4u << 20)
/* Behind the last message. These bytes must not change. */
#define BATCH_GUARD 64u
#define BATCH_BUFFER (BATCH_MAX_BYTES + 4096)
#define BATCH_INTACT UINT32_MAX

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	bool fetches; /* the bytes come from the listener */
	bool is_atomic;
	bool takes_receive;
	bool has_immediate;
};

#define OPERATION_COUNT 7
extern const struct operation operations[OPERATION_COUNT];

struct batch {
	uint32_t operation; /* an index */
	uint32_t size;
	uint32_t count;
	uint32_t seed;
};

bool batch_is_valid(const struct batch *batch);

/* A source gets the batch's pattern, and a target its complement. */
void batch_fill(const struct batch *batch, uint64_t *buffer, bool is_target);

/*
 * Returns the offset of the first wrong byte, or BATCH_INTACT. A target must now hold the pattern.
 * A source is checked only after atomics, which complement each word.
 */
uint32_t batch_check(const struct batch *batch, const uint64_t *buffer, bool is_target);

/* The word of the pattern at that index. */
uint64_t batch_word(const struct batch *batch, uint32_t index);
