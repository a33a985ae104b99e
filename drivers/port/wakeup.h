/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a receive queue wakes an engine that sleeps: by the NIC's interrupt, or by the socket of a
 * driver that sits on one. It is opened and closed while its engine is in no round; the rest is for
 * the engine.
 */
#pragma once

#include "port/port.h"

struct crag_wakeup {
	int fd;		/* to poll for input; -1 if the queue cannot wake anyone */
	bool interrupt; /* `fd` is then an epoll set; else it is the driver's */
	bool armed;
	const bool *unfinished; /* or NULL: see struct crag_kernel_queue */
	uint16_t port;
	uint16_t queue;
};

void crag_wakeup_open(const struct crag_port *port, unsigned int queue, struct crag_wakeup *wakeup);
void crag_wakeup_close(struct crag_wakeup *wakeup);

/* Whether the engine would miss nothing by waiting for `fd`. */
static inline bool
crag_wakeup_suffices(const struct crag_wakeup *wakeup)
{
	return wakeup->fd >= 0 && !(wakeup->unfinished && *wakeup->unfinished);
}

/* Returns whether it was not armed yet: a frame may then have come in silence. */
bool crag_wakeup_arm(struct crag_wakeup *wakeup);
void crag_wakeup_disarm(struct crag_wakeup *wakeup);
/* Call it with what poll has reported of `fd`. It may leave the queue disarmed. */
void crag_wakeup_clear(struct crag_wakeup *wakeup, short events);
