/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/event.h"

#include <sys/eventfd.h>

void
crag_event_hub_init(struct crag_event_hub *hub, int wake)
{
	*hub = (struct crag_event_hub){.wake = wake};
	TAILQ_INIT(&hub->sources);
}

void
crag_event_raise(struct crag_event_hub *hub, struct crag_event_source *source, unsigned int bit)
{
	crag_lock(&hub->lock);

	bool was_empty = TAILQ_EMPTY(&hub->sources);

	if (!source->pending)
		TAILQ_INSERT_TAIL(&hub->sources, source, link);
	source->pending |= 1u << bit;
	crag_unlock(&hub->lock);
	if (was_empty && hub->wake >= 0)
		eventfd_write(hub->wake, 1);
}

static uint32_t
unlink_source(struct crag_event_hub *hub, struct crag_event_source *source)
{
	uint32_t bits = source->pending;

	if (bits)
		TAILQ_REMOVE(&hub->sources, source, link);
	source->pending = 0;
	return bits;
}

void *
crag_event_take(struct crag_event_hub *hub, uint32_t *bits)
{
	crag_lock(&hub->lock);

	struct crag_event_source *source = TAILQ_FIRST(&hub->sources);

	if (source)
		*bits = unlink_source(hub, source);
	crag_unlock(&hub->lock);
	return source ? source->owner : NULL;
}

void
crag_event_forget(struct crag_event_hub *hub, struct crag_event_source *source)
{
	crag_lock(&hub->lock);
	unlink_source(hub, source);
	crag_unlock(&hub->lock);
}
