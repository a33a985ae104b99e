/* SPDX-License-Identifier: BSD-3-Clause */
/* What came of a reload or a restart. */
#pragma once

#include <stdbool.h>

/* Waits for it at the daemon's pipe. Returns false if the daemon has ended instead. */
bool outcome_await(int answer, const char *deed, const char *further_cure);
/* After that, prints it and returns the exit status. */
int outcome_show(int answer, const char *deed);
