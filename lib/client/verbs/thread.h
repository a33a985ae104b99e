/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's own threads, which take none of the program's signals. Any thread may call this. */
#pragma once

#include <pthread.h>
#include <signal.h>

static inline int
vb_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int err = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -err;
}
