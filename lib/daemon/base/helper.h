/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Does the work whose duration a client can choose, such as freeing its pages or taking a lock that
 * it may hold. Each user has a helper, so only that user waits. A helper runs its jobs in order, on
 * a thread that lasts while there is work. For the control thread.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

struct crag_job {
	STAILQ_ENTRY(crag_job) link;
	/* On the helper's thread; may be NULL. It can outlast the device: own all that it touches.
	 */
	void (*work)(struct crag_job *job);
	/* Then on the control thread. It may free the job. */
	void (*done)(struct crag_job *job);
	bool awaited; /* else each of the two may wait for a collection */
};

struct crag_helper;

/* `wake` is an eventfd, which is written when an awaited job has been done. */
struct crag_helper *crag_helper_create(int wake);
/* Waits up to a second for the jobs that are left. `done` is never called for later ones. */
void crag_helper_destroy(struct crag_helper *helper);

void crag_helper_post(struct crag_helper *helper, struct crag_job *job);
/* Calls `done` for the jobs that have been done. Call it when woken, and every so often. */
void crag_helper_collect(struct crag_helper *helper);
/* Whether every job has been collected. */
bool crag_helper_is_idle(const struct crag_helper *helper);
