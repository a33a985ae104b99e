/* SPDX-License-Identifier: BSD-3-Clause */
/* The signals that end a daemon, though cragd takes SIGHUP for a reload. Any thread may call this.
 */
#pragma once

#include <signal.h>

static inline void
crag_stop_signals(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigaddset(signals, SIGHUP);
}
