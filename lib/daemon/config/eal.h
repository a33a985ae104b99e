/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts DPDK, and keeps the daemon's other threads off its lcores. */
#pragma once

#include <rte_eal.h>

#include <stdbool.h>
#include <stdint.h>

/*
 * Starts DPDK with the given EAL options, and with Crag's defaults for what they leave open. Call
 * it on the main thread before any other is made. It logs what goes wrong.
 */
int crag_eal_init(int argc, char **argv, bool quiet);

/* Moves the calling thread off the engines' CPUs, if the process was started with any others. */
void crag_thread_step_aside(const char *name);

/* Whether `argv` has one of the options in `names`, which ends with NULL. */
bool crag_eal_has_option(int argc, char **argv, const char *const *names);
#define CRAG_EAL_HAS(...) crag_eal_has_option(argc, argv, (const char *const[]){__VA_ARGS__, NULL})

/* In bytes, of all sizes together. */
uint64_t crag_eal_free_hugepages(void);

/* After the first, the second says whether fewer bytes of hugepages are free, and logs the cure. */
void crag_eal_start_beside_predecessor(void);
bool crag_eal_lacks_room_for_two(uint64_t needed);

/*
 * For a successor whose predecessor still has the NICs. After the first, crag_eal_init leaves them
 * alone. The second says whether those are the NICs named, and the third takes one, or logs why
 * not.
 */
void crag_eal_defer_nics(enum rte_iova_mode iova);
bool crag_eal_defers_only(const char *const *devices, unsigned int count);
int crag_eal_probe(const char *device);
