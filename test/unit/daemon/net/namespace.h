/* SPDX-License-Identifier: BSD-3-Clause */
/* A private network for a test. */
#pragma once

#include <criterion/criterion.h>
#include <stdbool.h>

/* Moves the calling thread into a new network namespace, or skips the test. */
void enter_namespace(void);

/* Runs ip(8) with these arguments, split at spaces, and tells whether it succeeded. */
__attribute__((format(printf, 1, 2))) bool try_ip(const char *format, ...);
#define ip(...) cr_assert(try_ip(__VA_ARGS__), "ip failed: " __VA_ARGS__)

/* `name` is a path below /proc/sys/net. */
void set_sysctl(const char *name, const char *value);
