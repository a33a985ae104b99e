/* SPDX-License-Identifier: BSD-3-Clause */
/* What the daemon and the kernel say of a device. Any thread may call these. */
#pragma once

#include <jansson.h>

#include "abi/control.h"

/* CRAG_OP_STATUS or CRAG_OP_STATS. Returns NULL when it has logged why. */
json_t *perf_probe(enum crag_op op, const char *device);

static inline json_int_t
perf_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline const char *
perf_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "-";
}

/* The members of `after` that differ from those of `before`, less those. */
json_t *perf_growth(const json_t *before, json_t *after);

/* This process among the clients in a status, or NULL. */
json_t *perf_own_client(const json_t *status);

/* The number after `key` in /proc/PID/`file`; -1 if that cannot be read. */
int64_t perf_of_process(pid_t pid, const char *file, const char *key);
