/* SPDX-License-Identifier: BSD-3-Clause */
/* All that crag-perf prints, as text or as a JSON object a line. Any thread may call these. */
#pragma once

#include <jansson.h>

#include "options.h"

/* `row` counts the results of a sweep from 1, and is 0 for one that stands alone. */
void perf_show_result(const struct perf_options *options, json_t *result, unsigned int row);

/* Totals since they were cleared, and rates since they were last shown. */
bool perf_show_port_stats(const struct perf_options *options);
bool perf_clear_port_stats(const struct perf_options *options);

/* This process's QPs, or the one with that number if it is not 0. */
bool perf_show_qps(const struct perf_options *options, uint32_t qpn);
