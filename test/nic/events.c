/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into cragd, it has the driver of port 0 ask for a reset at SIGUSR1, and report a
 * removal at SIGUSR2. The driver may be a real one, or the test NIC.
 */
#include <pthread.h>
#include <signal.h>

#include "ethdev.h"

static sigset_t signals;

static void *
raise_events(void *unused)
{
	for (int number; !sigwait(&signals, &number);)
		nic_raise(0, number == SIGUSR1 ? RTE_ETH_EVENT_INTR_RESET : RTE_ETH_EVENT_INTR_RMV);
	return unused;
}

/* The thread must leave SIGTERM to the daemon, and answer when that gives up its capabilities. */
__attribute__((constructor)) static void
start(void)
{
	sigset_t others, before;
	pthread_t thread;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	sigfillset(&others);
	sigdelset(&others, SIGRTMIN);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	pthread_sigmask(SIG_BLOCK, &others, &before);
	RTE_VERIFY(!pthread_create(&thread, NULL, raise_events, NULL));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
