/* SPDX-License-Identifier: BSD-3-Clause */
/* Assertions for the Criterion programs, and the helper processes that may make them. */
#pragma once

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/types.h>

#include "support/verbs.h"

#define PATIENCE_SECONDS 10

/* Unlike Criterion's assertions, these name the current case and work in helpers and threads. */
#define require(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))
#define require_eq(seen, expected)                                                                 \
	compare(__FILE__, __LINE__, #seen, (int64_t)(seen), #expected, (int64_t)(expected))
#define succeeds(call) require_eq(call, 0)
#define made(call) ((__typeof__(call))not_null(__FILE__, __LINE__, #call, call))
/* For a call that returns NULL and sets errno. */
#define refused(call, error) require_eq((call) ? 0 : errno, error)
#define eventually(condition)                                                                      \
	for (double limit = seconds_now() + PATIENCE_SECONDS; !(condition); be_patient())          \
	require(seconds_now() < limit, "waited in vain for %s", #condition)

__attribute__((format(printf, 3, 4), noreturn)) void give_up(const char *file, int line,
							     const char *format, ...);
void compare(const char *file, int line, const char *seen_text, int64_t seen,
	     const char *expected_text, int64_t expected);
void *not_null(const char *file, int line, const char *call, void *object);
void be_patient(void);
/* Ends a test that hangs, and says so. */
void limit_time(void);
/* Names the case of a loop, for the message of a failure. */
__attribute__((format(printf, 1, 2))) void in_case(const char *format, ...);

/* Runs `body` in a forked child, which exits with 0 if that returns. */
pid_t helper_start(void (*body)(void));
void helper_join(pid_t pid);
