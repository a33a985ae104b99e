/* SPDX-License-Identifier: BSD-3-Clause */
/* The provider for Crag's device: the protocol of abi/cm.h, in the terms of <rdma/rdma_cma.h>. */
#pragma once

#include "client/rdmacm/event.h"

extern const struct rcm_provider rcm_own;

/* Needs a session. */
int rcm_own_create(struct rcm_id *id);

/* These do nothing to an id that the daemon does not have. */
void rcm_own_destroy(struct rcm_id *id);
int rcm_own_migrate(struct rcm_id *id, struct rcm_channel *channel);

/* Fails with EAGAIN if there is no event. The id of a request is `spare`. */
int rcm_own_fetch(struct rcm_channel *channel, struct rcm_event *event, struct rcm_id *spare);
