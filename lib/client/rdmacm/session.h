/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process's connection to each device of the daemon, and the verbs context that all its ids
 * there share. When the daemon goes, the session ends, and the next id starts another.
 */
#pragma once

#include <stdbool.h>

#include <infiniband/verbs.h>

#include "abi/socket.h"

/* Makes sure of a session. It is left to the caller to tell the user `why` there is none. */
int rcm_session_open(char why[CRAG_WHY_MAX]);

/* How many devices it reaches: 0 without a session. */
unsigned int rcm_session_devices(void);

/* These are NULL without a session. They outlive it, as the program may still use them. */
struct ibv_context *rcm_session_verbs(unsigned int device);
struct ibv_pd *rcm_session_pd(unsigned int device);

/* Makes a call, and logs the reason for a refusal. The daemon's death ends the session. */
int rcm_session_call(unsigned int device, struct crag_call *call);
void rcm_session_destroy(unsigned int device, enum crag_kind kind, uint32_t handle);

void rcm_session_end(void);
void rcm_session_disown(void);

/* Whether a device is the session's, and whether there are any that are not. */
bool rcm_session_serves(const struct ibv_device *device);
bool rcm_other_devices_exist(void);
