/* SPDX-License-Identifier: BSD-3-Clause */
/* For a program that adds EAL options of its own before crag_eal_init. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether `argv` has one of the options in `names`, which ends with NULL. */
bool crag_eal_has_option(int argc, char **argv, const char *const *names);
#define CRAG_EAL_HAS(...) crag_eal_has_option(argc, argv, (const char *const[]){__VA_ARGS__, NULL})

/* In bytes, of all sizes together. */
uint64_t crag_eal_free_hugepages(void);
