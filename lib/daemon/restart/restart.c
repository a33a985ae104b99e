/* SPDX-License-Identifier: BSD-3-Clause */
/* The restart's thread, and the request that wakes it. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log_queue.h"
#include "daemon/config/eal.h"
#include "daemon/reload/reload.h"
#include "daemon/restart/private.h"

#define RELOAD_PATIENCE_SECONDS 5
#define PREDECESSOR_PATIENCE_MS 60000

static struct {
	const char *file;
	int predecessor;
	sem_t asked;
	_Atomic bool is_enabled;
	_Atomic bool is_busy; /* its setter fills in the attempt */
	struct attempt attempt;
	_Atomic pid_t heir;
} restarter;

/* A pipe that has been read would undo every setting. The successor may see more than the daemon.
 */
static bool
check_file(struct attempt *attempt)
{
	struct stat file;

	if (!restarter.file ||
	    (stat(restarter.file, &file)
		     ? errno != ENOENT
		     : S_ISREG(file.st_mode) || !strcmp(restarter.file, "/dev/null")))
		return true;
	snprintf(attempt->reason, sizeof(attempt->reason),
		 "%.200s is no file that the new daemon could read: put the settings there, or "
		 "stop and start the daemon",
		 restarter.file);
	return false;
}

static void
answer(struct attempt *attempt)
{
	crag_log("%s", attempt->outcome.summary);
	if (write(attempt->asker, &attempt->outcome, sizeof(attempt->outcome)) < 0 &&
	    errno != EPIPE)
		crag_log("cannot answer `crag restart` (%s)", strerror(errno));
}

/* The asker's pipe closes with the process. */
static _Noreturn void
yield_to(pid_t successor)
{
	crag_log_queue_drain();
	crag_lineage_leave(successor);
}

/* Returns false if the daemon goes on. */
static bool
restart(struct attempt *attempt)
{
	struct timespec deadline = {.tv_sec = time(NULL) + RELOAD_PATIENCE_SECONDS};

	if (!check_file(attempt))
		return false;
	if (!crag_reload_bar(&deadline)) {
		snprintf(attempt->reason, sizeof(attempt->reason),
			 "a reload has not finished: check that the file can be read, and that "
			 "users and groups can be looked up");
		return false;
	}

	pid_t successor = crag_hand_over(attempt);

	if (successor) {
		answer(attempt);
		yield_to(successor);
	}
	if (attempt->force && attempt->can_be_plain)
		restarter.heir = crag_appoint_heir(attempt);
	if (restarter.heir)
		kill(getpid(), SIGTERM);
	else
		crag_reload_allow();
	return restarter.heir;
}

static void *
run(void *argument)
{
	struct attempt *attempt = &restarter.attempt;

	crag_thread_step_aside("crag-restart");
	/* It must have named this process to the stand-in, and have let go of its lock. */
	if (restarter.predecessor >= 0) {
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = restarter.predecessor}, 1,
					PREDECESSOR_PATIENCE_MS));
		close(restarter.predecessor);
	}
	while (!TEMP_FAILURE_RETRY(sem_wait(&restarter.asked)) && !restart(attempt)) {
		int asker = attempt->asker;

		attempt->outcome.refused = true;
		snprintf(attempt->outcome.summary, sizeof(attempt->outcome.summary),
			 "not restarted: %s", attempt->reason);
		snprintf(attempt->outcome.warnings, sizeof(attempt->outcome.warnings),
			 "the old daemon goes on serving%s\n",
			 attempt->can_be_plain
				 ? ". `crag restart --force` restarts even if that ends connections"
				 : "");
		answer(attempt);
		restarter.is_busy = false;
		close(asker);
	}
	return argument;
}

int
crag_restart_enable(char **argv, const char *file)
{
	int err = crag_starter_open(argv) ?: crag_lineage_open();

	restarter.file = file;
	if (err)
		crag_log("cannot prepare for restarts (%s): raise the limits with ulimit -u and -n",
			 strerror(-err));
	return err;
}

int
crag_restart_start(void)
{
	pthread_t thread;

	sem_init(&restarter.asked, 0, 0);
	restarter.predecessor = crag_successor_watch_predecessor();

	int err = pthread_create(&thread, NULL, run, NULL) ?: pthread_detach(thread);

	restarter.is_enabled = !err;
	if (err)
		crag_log("cannot start the restart's thread (%s): raise the limit with ulimit -u",
			 strerror(err));
	return -err;
}

bool
crag_restart_has_heir(void)
{
	return restarter.heir;
}

void
crag_restart_leave(void)
{
	sigset_t signals;

	/* The one that stopped the devices. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigtimedwait(&signals, NULL, &(struct timespec){0});
	yield_to(restarter.heir);
}

static int
on_restart(struct crag_client_request *request)
{
	const struct crag_restart_request *body = request->body;
	int ends[2];

	if (!crag_is_administrator(request->client->uid))
		return crag_refuse(request, -EPERM,
				   "only root and the daemon's user may restart it: use sudo");
	if (!restarter.is_enabled)
		return crag_refuse(request, -EOPNOTSUPP,
				   "only cragd can restart: start this program again instead");
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	request->reply_fds.fd[request->reply_fds.count++] = ends[0];
	if (atomic_exchange(&restarter.is_busy, true)) {
		close(ends[1]);
		return crag_refuse(request, -EBUSY, "a restart is under way: wait for its end");
	}
	restarter.attempt = (struct attempt){.force = body->force, .asker = ends[1]};
	sem_post(&restarter.asked);
	return 0;
}

static void
inherit(struct crag_device *device)
{
	crag_patience_end(device);
	crag_successor_serves(device);
}

const struct crag_module crag_restart_module = {
	.operations = {[CRAG_OP_RESTART] = {on_restart, .without_context = true}},
	.open = crag_hold_join,
	.close = crag_hold_leave,
	.inherit = inherit,
	.takes_mad = crag_patience_takes_mad,
};
