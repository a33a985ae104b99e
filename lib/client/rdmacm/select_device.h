/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves an id to the device that has its address. Every id starts on the daemon's first device. */
#pragma once

#include "client/rdmacm/id.h"

/*
 * For an id whose call has failed with CRAG_CM_FOREIGN: moves it to the device on which `attempt`
 * succeeds. After a failure it is where it was.
 */
int rcm_select_device(struct rcm_id *id, int (*attempt)(struct rcm_id *id, void *argument),
		      void *argument);

/* Makes a wildcard listener listen on the other devices too. A failure is only logged. */
void rcm_listen_on_all_devices(struct rcm_id *id, int backlog);
