/* SPDX-License-Identifier: BSD-3-Clause */
/* Lets a worker go without rounds while its engine sleeps. Only that engine may call these. */
#pragma once

#include "roce/core/worker.h"

/*
 * Has the watched send queues ring the doorbell too. Returns whether any did not yet: a request may
 * then have been posted in silence, and only another round will find it.
 */
bool crag_worker_arm_watches(struct crag_worker *worker);

/*
 * Between these two no other engine waits for this one. The first returns the time by which the
 * next round must begin, or CRAG_NEVER.
 */
uint64_t crag_worker_pause(struct crag_worker *worker);
void crag_worker_resume(struct crag_worker *worker, uint64_t now);
