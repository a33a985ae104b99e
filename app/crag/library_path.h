/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the client libraries are, and the variables that lead a program there. Main thread only. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define PRELOADED_LIBRARY "libcrag-sysfs.so"
#define AUDIT_LIBRARY "libcrag-audit.so"
#define LIBRARY_VARIABLES 3

extern const char *const library_variables[LIBRARY_VARIABLES];

/* These print the reason if they fail. */
bool library_folder(char folder[PATH_MAX]);

/* Sets each of the variables, with Crag's entry first and only there. */
bool library_set_variables(void);

/* The cragd that was installed with this program. */
void find_daemon(char path[PATH_MAX]);
