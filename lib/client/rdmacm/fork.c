/* SPDX-License-Identifier: BSD-3-Clause */
/* Cuts a forked child off from its parent's ids. Its next id makes a connection of its own. */
#include <pthread.h>

#include "client/rdmacm/channel.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/session.h"

static void
in_child(void)
{
	rcm_session_disown();
	rcm_channels_disown();
	rcm_unlock_in_child();
}

__attribute__((constructor)) static void
install_handlers(void)
{
	pthread_atfork(rcm_lock, rcm_unlock, in_child);
}
