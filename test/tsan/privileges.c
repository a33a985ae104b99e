/* SPDX-License-Identifier: BSD-3-Clause */
/* This daemon keeps its capabilities: ThreadSanitizer's own thread takes no signal to drop them. */
#include "daemon/control/daemon.h"

__typeof__(crag_daemon_confine) confine __asm__("__wrap_crag_daemon_confine");

int
confine(const struct crag_daemon *daemon)
{
	(void)daemon;
	return 0;
}
