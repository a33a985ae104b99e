/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carries asynchronous events from the engines to the control thread. An event is a bit on its
 * object, so raising one never needs memory and never fails.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "roce/memory/lock.h"

/* The bits below these are the values of enum ibv_event_type. */
enum crag_event_bit {
	CRAG_EVENT_QP_HEARD = 29,     /* the first request has come to a QP that is `awaited` */
	CRAG_EVENT_QP_FAILED = 30,    /* crag_qp.failure says why */
	CRAG_EVENT_CHANNEL_FULL = 31, /* crag_cq.events_owed is not 0 */
};

struct crag_event_source {
	TAILQ_ENTRY(crag_event_source) link;
	uint32_t pending;
	void *owner;
};

struct crag_event_hub {
	struct crag_lock lock;
	TAILQ_HEAD(, crag_event_source) sources;
	int wake; /* an eventfd of the control thread, or -1 */
};

void crag_event_hub_init(struct crag_event_hub *hub, int wake);
void crag_event_raise(struct crag_event_hub *hub, struct crag_event_source *source,
		      unsigned int bit);
/* Returns the owner of the oldest source and takes its bits; NULL when there is none. */
void *crag_event_take(struct crag_event_hub *hub, uint32_t *bits);
/* For a source that no engine can reach any more. */
void crag_event_forget(struct crag_event_hub *hub, struct crag_event_source *source);
