/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the daemon can know of the process behind a connection. That process may exit, and its id be
 * reused, or it may run a more privileged program, at any moment. For the control thread.
 */
#pragma once

#include "daemon/session/client.h"

/* Sets the client's `process` and `name`. Returns a pidfd of it, or -1 if it cannot be seen. */
int crag_process_find(struct crag_client *client, int sock);

/* Whether it has the capability in the daemon's user namespace, and not by a program just run. */
bool crag_process_capable(const struct crag_client *client, unsigned int capability);
