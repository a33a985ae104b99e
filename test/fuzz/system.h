/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the daemon would get from its surroundings: a namespace, DPDK, threads, time and chance.
 * The linker's --wrap puts these in, so the daemon's own code is the one that ships.
 */
#pragma once

#include "daemon/base/loop.h"
#include "datapath/engine/engine.h"

extern uint64_t system_now;
extern uint64_t system_random;
/* Those that the daemon has made and not removed. */
extern uint32_t system_mappings;
/* The user that the next client seems to be. */
extern uid_t system_peer;

/* Enters a new network namespace, and starts DPDK. */
void system_open(void);
/* Runs ip(8) on the lines. */
void system_ip(const char *batch);
/* In place of launching them. An engine then runs when told to, or when it is waited for. */
void system_adopt(struct crag_engines *engines);
void system_round(unsigned int engine);
/* Serves the source, and then runs to their end any threads that it wanted to start. */
void system_serve(struct crag_source *source);
