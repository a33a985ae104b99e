/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/sandbox.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool pinning = true, watching = true;

/*
 * Has a child make the calls, with arguments that no call takes. It runs none of the program's
 * handlers, dumps no core, and ends without a signal to the program.
 */
static bool
survives(const long *calls)
{
	long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
	int status;

	if (!child) {
		signal(SIGSYS, SIG_DFL);
		prctl(PR_SET_DUMPABLE, 0);
		for (; *calls; calls++)
			syscall(*calls, -1, -1, -1, -1, -1, -1);
		syscall(SYS_exit_group, 0);
	}
	/* Few filters kill, so without an answer the calls are tried. */
	return child < 0 || TEMP_FAILURE_RETRY(waitpid((pid_t)child, &status, __WCLONE)) != child ||
	       !status;
}

/* Both at once, since a fork copies all pages that are pinned by then. */
static void
find_out(void)
{
	if (prctl(PR_GET_SECCOMP) <= 0)
		return;
	pinning = survives((long[]){SYS_seccomp, SYS_io_uring_register, SYS_io_uring_enter, 0});
	watching = survives((long[]){SYS_userfaultfd, 0});
}

bool
vb_may_try_pinning(void)
{
	pthread_once(&once, find_out);
	return pinning;
}

bool
vb_may_try_watching(void)
{
	pthread_once(&once, find_out);
	return watching;
}
