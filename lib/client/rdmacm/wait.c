/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel restarts a read after a handler with SA_RESTART. It never restarts poll, and does not
 * say which signal came. If the program has both kinds of handler, the restarting signals are held
 * back during the wait, and end it through a signalfd. Their handlers run as the wait returns.
 */
#include "client/rdmacm/wait.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool
is_fault(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
	       number == SIGABRT;
}

/* Of the signals that the thread handles. Returns whether any of them interrupts. */
static bool
find_restarting(const sigset_t *blocked, sigset_t *restarting)
{
	struct sigaction action;
	bool interrupts = false;

	sigemptyset(restarting);
	for (int number = 1; number < NSIG; number++) {
		/* The C library keeps the signals just below SIGRTMIN, and sigaction refuses them.
		 */
		if (is_fault(number) || sigismember(blocked, number) ||
		    sigaction(number, NULL, &action) || action.sa_handler == SIG_DFL ||
		    action.sa_handler == SIG_IGN)
			continue;
		if (action.sa_flags & SA_RESTART)
			sigaddset(restarting, number);
		else
			interrupts = true;
	}
	return interrupts;
}

static void
close_if_open(void *fd)
{
	if (*(int *)fd >= 0)
		close(*(int *)fd);
}

int
rcm_wait_readable(int fd)
{
	struct pollfd watch[] = {{.fd = fd, .events = POLLIN}, {.fd = -1, .events = POLLIN}};
	sigset_t blocked, restarting, mask;
	int err;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);

	bool interrupts = find_restarting(&blocked, &restarting);

	if (interrupts && !sigisemptyset(&restarting))
		watch[1].fd = signalfd(-1, &restarting, SFD_CLOEXEC);
	sigorset(&mask, &blocked, watch[1].fd < 0 ? &blocked : &restarting);
	pthread_cleanup_push(close_if_open, &watch[1].fd);
	err = ppoll(watch, 2, NULL, &mask) < 0 ? -errno : 0;
	pthread_cleanup_pop(1);
	/* The handler may have been installed during the wait, or have removed itself. */
	return err == -EINTR && !interrupts && !find_restarting(&blocked, &restarting) ? 0 : err;
}
