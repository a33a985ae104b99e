/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replaces the daemon by a successor while traffic runs: see doc/restart.md. These calls are for
 * the main thread, in this order. Those of a successor do nothing in a daemon that is none.
 */
#pragma once

#include "daemon/config/plan.h"
#include "daemon/device/module.h"

extern const struct crag_module crag_restart_module;

/* All that cragd does if that is its first argument. Returns the exit status. */
#define CRAG_STAND_IN_OPTION "--stand-in"
int crag_stand_in(char **arguments);

/* Before the settings are read. */
void crag_successor_begin(void);

/* Before any other thread starts. `file` may be NULL, and must last. Logs a failure. */
int crag_restart_enable(char **argv, const char *file);

/* The first comes before DPDK starts, and the second after. Either may wait for the predecessor. */
void crag_successor_prepare(void);
void crag_successor_take_nics(void);

/* Whether those are the predecessor's ports. Logs why not. */
bool crag_successor_fits(const struct crag_plan *plans, unsigned int count);
const struct crag_heritage *crag_successor_heritage(unsigned int device);

/* Once the devices are open and the daemon is confined. They must run at once afterwards. */
void crag_successor_take_over(void);

/* At any time before that: gives this thread's last line of the log as the reason, and exits. */
void crag_successor_fail(void);

/* Logs a failure. */
int crag_restart_start(void);

/* Whether the devices have stopped for a plain restart. If so, call the second once all is closed.
 */
bool crag_restart_has_heir(void);
_Noreturn void crag_restart_leave(void);

/* Last of all, so that no process outlasts the daemon. */
void crag_restart_disable(void);
