/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK's own messages. For the main thread, before the EAL starts. */
#pragma once

/* Sends them to stderr, without the alarms that a healthy start raises. */
void crag_dpdk_log_open(void);
