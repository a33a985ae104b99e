/* SPDX-License-Identifier: BSD-3-Clause */
/* An id among the daemon's devices. It starts on the first, and its address decides where it stays.
 */
#pragma once

#include "client/rdmacm/id.h"

/*
 * For an id whose call has failed with CRAG_CM_FOREIGN: moves it to the device on which `attempt`
 * succeeds. After a failure it is where it was.
 */
int rcm_roam(struct rcm_id *id, int (*attempt)(struct rcm_id *id, void *argument), void *argument);

/* Has a wildcard listener listen on the other devices too. It serves its own whatever comes of it.
 */
void rcm_roam_listener(struct rcm_id *id, int backlog);
