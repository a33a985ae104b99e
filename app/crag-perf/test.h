/* SPDX-License-Identifier: BSD-3-Clause */
/* What is to be measured, and the one table of its settings for the command line and for `set`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <rte_common.h>

#define PERF_MAX_SIZES 64
#define PERF_MAX_BATCH 256u

enum perf_op {
	PERF_WRITE,
	PERF_READ,
	PERF_SEND,
	PERF_OP_END
};

/* The leading end sends this to the other. */
struct perf_test {
	uint32_t op;
	uint32_t size;
	uint32_t qps;
	uint32_t idle_qps;
	uint32_t depth; /* 0 to choose, as for the batch */
	uint32_t batch;
	uint32_t inline_size;
	uint32_t latency;
	uint32_t bulk; /* the size of the WRITEs beside the others, or 0 */
	uint32_t heap;
};

/* A test for each size. */
struct perf_plan {
	struct perf_test test;
	uint32_t sizes[PERF_MAX_SIZES];
	unsigned int size_count;
	double seconds;
};

struct perf_setting {
	const char *name;
	const char *argument; /* a placeholder; or the choices, with '#' between them */
	const char *help;
	size_t offset; /* in struct perf_test */
	uint32_t least, most;
	/* NULL for a choice or a number. */
	bool (*parse)(struct perf_plan *plan, const char *text);
	void (*show)(const struct perf_plan *plan);
};

extern const char *const perf_op_names[PERF_OP_END];
extern const struct perf_plan perf_default_plan;
/* Ends with an entry that has no name. */
extern const struct perf_setting perf_settings[];

/* Those that return false have logged why, and changed nothing. */
bool perf_plan_set(struct perf_plan *plan, const struct perf_setting *setting, const char *text);
bool perf_test_check(const struct perf_test *test);
bool perf_read_count(const char *name, const char *text, uint32_t least, uint32_t most,
		     uint32_t *count);
bool perf_read_seconds(const char *name, const char *text, double *seconds);

/* As `set` commands. */
void perf_plan_print(const struct perf_plan *plan);
void perf_settings_help(const char *prefix, FILE *out);
