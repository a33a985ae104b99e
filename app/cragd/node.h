/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * /dev/infiniband/crag, without which UCX passes the devices over. Nothing opens it, so it is a
 * link to /dev/null. The daemons of all network namespaces share it. For the main thread.
 */
#pragma once

/* Returns what node_release takes. If the link cannot be made, the daemon runs without it. */
int node_provide(void);

/* The last daemon to call this removes the link. */
void node_release(int folder);
