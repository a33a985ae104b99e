/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts durations in fixed memory, each to within 0.2%. */
#pragma once

#include <stdint.h>

/* Each power of two is cut into 2 ^ this many buckets. */
#define PERF_FINE_BITS 8

struct perf_histogram {
	uint64_t count, sum, least, most;
	uint64_t buckets[(65 - PERF_FINE_BITS) << PERF_FINE_BITS];
};

static inline void
perf_histogram_add(struct perf_histogram *histogram, uint64_t value)
{
	unsigned int shift = 63 - PERF_FINE_BITS - __builtin_clzll(value | 1 << PERF_FINE_BITS);

	histogram->buckets[(shift << PERF_FINE_BITS) + (value >> shift)]++;
	histogram->sum += value;
	if (!histogram->count++ || value < histogram->least)
		histogram->least = value;
	if (value > histogram->most)
		histogram->most = value;
}

/* The least value that `percent` of all do not exceed; 0 if there are none. */
uint64_t perf_histogram_percentile(const struct perf_histogram *histogram, double percent);
