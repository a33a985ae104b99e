/* SPDX-License-Identifier: BSD-3-Clause */
/* The daemon's log, on standard error. Not for engines. */
#pragma once

#include <stddef.h>

void crag_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For what a client or a peer can cause: a few lines a second, and a count of the rest. */
void crag_log_limited(const char *format, ...) __attribute__((format(printf, 1, 2)));
