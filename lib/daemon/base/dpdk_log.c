/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/dpdk_log.h"

#include <rte_log.h>
#include <stdio.h>
#include <string.h>

/*
 * The EAL warns of each size of hugepage and each NUMA node that has none, though one size on one
 * node is enough. If there are none at all, it says so in another line.
 */
static const char harmless[] = " kB hugepages reported";

/* DPDK flushes after each message. */
static ssize_t
pass_on(void *cookie, const char *message, size_t size)
{
	(void)cookie;
	if (!memmem(message, size, harmless, strlen(harmless)))
		fwrite(message, 1, size, stderr);
	return (ssize_t)size;
}

/* DPDK's own stream writes to syslog too, which can block. */
void
crag_dpdk_log_open(void)
{
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = pass_on})
				   ?: stderr);
}
