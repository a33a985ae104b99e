/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the daemon from waiting for whoever reads its standard error. Lines wait in a queue, and a
 * thread writes them. A full queue drops its oldest line, and the log later says how many were
 * lost.
 */
#pragma once

/*
 * Sends all that is written to `stderr`, and DPDK's log, through the queue. An exit or an abort
 * then waits up to a second for the lines that are left. Call it once, before any other thread
 * starts.
 */
int crag_log_queue_start(void);

/* Waits in the same way, for a process that ends by _exit or exec. */
void crag_log_queue_drain(void);
