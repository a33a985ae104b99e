/* SPDX-License-Identifier: BSD-3-Clause */
#include "histogram.h"

uint64_t
perf_histogram_percentile(const struct perf_histogram *histogram, double percent)
{
	double wanted = (double)histogram->count * percent / 100;
	uint64_t seen = 0;
	unsigned int bucket = 0;

	if (!histogram->count || percent <= 0)
		return histogram->least;
	if (percent >= 100)
		return histogram->most;
	while ((double)(seen += histogram->buckets[bucket]) < wanted)
		bucket++;

	unsigned int octave = bucket >> PERF_FINE_BITS, shift = octave ? octave - 1 : 0;
	uint64_t low = (uint64_t)(bucket - (shift << PERF_FINE_BITS)) << shift;
	uint64_t middle = low + (1ull << shift) / 2;

	return middle < histogram->least  ? histogram->least
	       : middle > histogram->most ? histogram->most
					  : middle;
}
