/* SPDX-License-Identifier: BSD-3-Clause */
#include "host.h"
#include "daemon/config/eal_options.h"

#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_eal.h>

#include "daemon/base/signals.h"
#include "daemon/control/daemon.h"
#include "daemon/device/device.h"
#include "roce/core/qp.h"

#define LINGER_STEPS 200
#define LINGER_STEP_US 10000

static struct crag_daemon *own;
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;
static struct perf_task *_Atomic tasks[2];
/* Without a daemon, one thread runs the tasks. Two that spin could be left to share a CPU. */
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static bool has_thread;

static bool
run_tasks(struct crag_hook *hook, uint64_t now)
{
	bool any = false;

	(void)hook;
	for (size_t i = 0; i < RTE_DIM(tasks); i++) {
		struct perf_task *task = atomic_load_explicit(&tasks[i], memory_order_acquire);

		any |= !!task;
		if (task && !task->run(task, now)) {
			tasks[i] = NULL;
			eventfd_write(task->ended, 1);
		}
	}
	/* The threads that set up a test may have no other CPU. */
	if (!any)
		sched_yield();
	return any;
}

static struct crag_hook runner = {run_tasks};

bool
perf_host_open(int eal_count, char **eal, struct settings *settings, bool loaded)
{
	if (eal_start(settings, eal_count, eal) || crag_daemon_open(&settings->config, &own))
		return false;
	crag_engines_set_hook(crag_daemon_device(own, 0)->engines, loaded ? &runner : NULL);
	return true;
}

void
perf_host_run(void)
{
	sigset_t signals;

	crag_stop_signals(&signals);
	if (own)
		crag_daemon_run(own);
	else
		TEMP_FAILURE_RETRY(sigwaitinfo(&signals, NULL));
}

void
perf_host_stop(void)
{
	kill(getpid(), SIGTERM);
}

/* The daemon leaves the signal pending. */
bool
perf_host_stopping(void)
{
	sigset_t pending, signals;

	sigpending(&pending);
	crag_stop_signals(&signals);
	sigandset(&pending, &pending, &signals);
	return !sigisemptyset(&pending);
}

void
perf_host_close(void)
{
	if (!own)
		return;
	/* For good: a test that a signal has cut short must not reach the daemon again. */
	pthread_mutex_lock(&closing);
	crag_daemon_close(own);
	rte_eal_cleanup();
}

static void *
run_alone(void *argument)
{
	(void)argument;
	for (bool more = true; more;) {
		while (run_tasks(NULL, crag_clock_ns(CLOCK_MONOTONIC)))
			;
		pthread_mutex_lock(&starting);
		more = has_thread = tasks[0] || tasks[1];
		pthread_mutex_unlock(&starting);
	}
	return NULL;
}

bool
perf_host_start(struct perf_task *task, bool leads)
{
	pthread_t thread;

	if (own) {
		tasks[leads] = task;
		pthread_mutex_lock(&closing);
		/* This wakes an engine that sleeps. */
		crag_engines_set_hook(crag_daemon_device(own, 0)->engines, &runner);
		pthread_mutex_unlock(&closing);
		return true;
	}

	pthread_mutex_lock(&starting);

	int err = has_thread ? 0 : pthread_create(&thread, NULL, run_alone, NULL);

	if (!err && !has_thread)
		pthread_detach(thread);
	has_thread = !err;
	tasks[leads] = err ? NULL : task;
	pthread_mutex_unlock(&starting);
	if (err)
		crag_log("cannot start a thread (%s): raise the limit with ulimit -u",
			 strerror(err));
	return !err;
}

int
perf_host_unacknowledged(uint32_t qpn)
{
	const struct crag_qp *qp =
		own ? crag_table_find(&crag_daemon_device(own, 0)->shared.qps, qpn) : NULL;

	return qp && !qp->worker->index ? (int)(qp->sq.high - qp->sq.unacked) : -1;
}

void
perf_host_linger(void)
{
	for (int i = 0; own && i < LINGER_STEPS &&
			__atomic_load_n(&crag_daemon_device(own, 0)->active, __ATOMIC_RELAXED);
	     i++)
		usleep(LINGER_STEP_US);
}
