/* SPDX-License-Identifier: BSD-3-Clause */
/* What a process does beside its daemon: lead, follow, serve, or both ends at once. */
#pragma once

#include "options.h"
#include "peer.h"

/*
 * On the main thread, once any daemon is open. `peer` is given to the ends of a pair, and is NULL
 * otherwise. Returns the exit status.
 */
int perf_run_role(const struct perf_options *options, const struct perf_peer *peer);

/* pair.c */
int perf_pair(struct perf_options *options);
