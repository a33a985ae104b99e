/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/helper.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>

/* Making a thread takes longer than most jobs do. */
#define LINGER_SECONDS 1
#define PATIENCE_SECONDS 1

STAILQ_HEAD(jobs, crag_job);

struct crag_helper {
	unsigned int uncollected; /* the control thread's own */

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t changed;
	struct jobs waiting;
	struct jobs finished;
	int wake;
	bool running;
	bool ending;
	bool abandoned; /* the thread frees the helper */
};

struct crag_helper *
crag_helper_create(int wake)
{
	struct crag_helper *helper = calloc(1, sizeof(*helper));

	if (!helper)
		return NULL;
	pthread_mutex_init(&helper->lock, NULL);
	pthread_cond_init(&helper->changed, NULL);
	STAILQ_INIT(&helper->waiting);
	STAILQ_INIT(&helper->finished);
	helper->wake = wake;
	return helper;
}

static struct timespec
in_seconds(time_t seconds)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	time.tv_sec += seconds;
	return time;
}

/* With the lock held. Returns false once the deadline has passed. */
static bool
await_change(struct crag_helper *helper, const struct timespec *deadline)
{
	return !pthread_cond_clockwait(&helper->changed, &helper->lock, CLOCK_MONOTONIC, deadline);
}

static struct crag_job *
await_job(struct crag_helper *helper)
{
	struct timespec deadline = in_seconds(LINGER_SECONDS);

	while (STAILQ_EMPTY(&helper->waiting) && !helper->ending && await_change(helper, &deadline))
		;
	return STAILQ_FIRST(&helper->waiting);
}

static void *
run(void *argument)
{
	struct crag_helper *helper = argument;

	pthread_setname_np(pthread_self(), "crag-helper");
	pthread_mutex_lock(&helper->lock);
	for (struct crag_job *job; (job = await_job(helper));) {
		STAILQ_REMOVE_HEAD(&helper->waiting, link);
		pthread_mutex_unlock(&helper->lock);
		if (job->work)
			job->work(job);
		pthread_mutex_lock(&helper->lock);
		STAILQ_INSERT_TAIL(&helper->finished, job, link);
		if (!job->awaited || helper->ending)
			continue;
		/* The control thread may preempt this one, and would find the lock held. */
		pthread_mutex_unlock(&helper->lock);
		eventfd_write(helper->wake, 1);
		pthread_mutex_lock(&helper->lock);
	}
	helper->running = false;
	pthread_cond_signal(&helper->changed);

	bool abandoned = helper->abandoned;

	pthread_mutex_unlock(&helper->lock);
	if (abandoned)
		free(helper);
	return NULL;
}

/* With the lock held. If no thread can be had, the next collection tries again. */
static void
start(struct crag_helper *helper)
{
	pthread_t thread;

	if (helper->running || STAILQ_EMPTY(&helper->waiting) ||
	    pthread_create(&thread, NULL, run, helper))
		return;
	helper->running = true;
	pthread_detach(thread);
}

void
crag_helper_post(struct crag_helper *helper, struct crag_job *job)
{
	bool awaited = job->awaited;

	helper->uncollected++;
	pthread_mutex_lock(&helper->lock);
	STAILQ_INSERT_TAIL(&helper->waiting, job, link);
	start(helper);
	pthread_mutex_unlock(&helper->lock);
	if (awaited)
		pthread_cond_signal(&helper->changed);
}

void
crag_helper_collect(struct crag_helper *helper)
{
	struct jobs finished = STAILQ_HEAD_INITIALIZER(finished);

	if (!helper->uncollected)
		return;
	pthread_mutex_lock(&helper->lock);
	start(helper);
	if (!STAILQ_EMPTY(&helper->waiting))
		pthread_cond_signal(&helper->changed);
	STAILQ_CONCAT(&finished, &helper->finished);
	pthread_mutex_unlock(&helper->lock);
	for (struct crag_job *job = STAILQ_FIRST(&finished), *next; job; job = next) {
		next = STAILQ_NEXT(job, link);
		helper->uncollected--;
		job->done(job);
	}
}

bool
crag_helper_is_idle(const struct crag_helper *helper)
{
	return !helper->uncollected;
}

void
crag_helper_destroy(struct crag_helper *helper)
{
	struct timespec deadline = in_seconds(PATIENCE_SECONDS);

	pthread_mutex_lock(&helper->lock);
	helper->ending = true;
	pthread_cond_signal(&helper->changed);
	while (helper->running && await_change(helper, &deadline))
		;
	pthread_mutex_unlock(&helper->lock);
	crag_helper_collect(helper);

	pthread_mutex_lock(&helper->lock);
	helper->abandoned = helper->running;

	bool unused = !helper->abandoned;

	pthread_mutex_unlock(&helper->lock);
	if (unused)
		free(helper);
}
