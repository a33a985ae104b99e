/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
static _Thread_local int cancel_state;

void
rcm_lock(void)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&mutex);
}

void
rcm_unlock(void)
{
	pthread_mutex_unlock(&mutex);
	pthread_setcancelstate(cancel_state, NULL);
}

void
rcm_sleep(void)
{
	/* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp) */
	pthread_cond_wait(&wake, &mutex);
}

void
rcm_wake_all(void)
{
	pthread_cond_broadcast(&wake);
}

void
rcm_unlock_in_child(void)
{
	pthread_cond_init(&wake, NULL);
	rcm_unlock();
}
