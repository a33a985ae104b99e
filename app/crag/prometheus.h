/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters in Prometheus's text format. Main thread only. */
#pragma once

/* Prints those of the named device, or of all if `name` is NULL. Returns the exit status. */
int prometheus_print(const char *name);
