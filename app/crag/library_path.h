/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the client libraries are, for `crag run` and `crag env`. Main thread only. */
#pragma once

/*
 * Returns LD_LIBRARY_PATH with Crag's folder first and only there, for the caller to free.
 * Otherwise prints the reason and returns NULL.
 */
char *library_path(void);

/* Likewise for LD_PRELOAD, with the library that answers for the device in sysfs. */
char *library_preload(void);
