/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-restart: what must work after the daemon has been replaced. Each case builds some state,
 * waits for the restarts, and uses that state. It takes the environments of verbs-api and cm-api.
 *
 * All cases run at once, and share the restarts. RESTART_FILE names a file that the caller has
 * locked. Each case adds a byte to it when it is ready, and goes on when the lock is released.
 */
#pragma once

void await_restarts(void);
