/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Closes what clients have passed, without making the control thread wait: closing a lingering
 * socket, a FUSE file or a large memfd takes as long as its maker likes. Each user has a closer,
 * and it has a thread while it has work. For the control thread.
 */
#pragma once

#include <stdbool.h>

struct crag_closer;

struct crag_closer *crag_closer_create(void);
/* A thread that is still at work ends by itself. */
void crag_closer_destroy(struct crag_closer *closer);

void crag_closer_add(struct crag_closer *closer, int fd);
/* Ends a connection, in whose unread messages descriptors may wait. `closer` may be NULL. */
void crag_closer_hang_up(struct crag_closer *closer, int sock);

/* How many are not closed yet. */
unsigned int crag_closer_backlog(struct crag_closer *closer);
/* Take no more messages from the user while this holds. */
bool crag_closer_is_jammed(struct crag_closer *closer);
