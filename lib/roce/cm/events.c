/* SPDX-License-Identifier: BSD-3-Clause */
/* The queues of events. Each is listed by its channel, in order, and by its id. */
#include <stdlib.h>

#include "roce/cm/private.h"

void
crag_cm_channel_init(struct crag_cm_channel *channel,
		     void (*signal)(struct crag_cm_channel *, bool))
{
	TAILQ_INIT(&channel->notices);
	channel->signal = signal;
}

static void
enqueue(struct crag_cm_channel *channel, struct crag_cm_notice *notice)
{
	if (TAILQ_EMPTY(&channel->notices))
		channel->signal(channel, true);
	TAILQ_INSERT_TAIL(&channel->notices, notice, in_channel);
}

static void
dequeue(struct crag_cm_channel *channel, struct crag_cm_notice *notice)
{
	TAILQ_REMOVE(&channel->notices, notice, in_channel);
	if (TAILQ_EMPTY(&channel->notices))
		channel->signal(channel, false);
}

struct crag_cm_notice *
crag_cm_raise(struct crag_cm_id *id, enum rdma_cm_event_type type, int status)
{
	struct crag_cm_notice *notice = id->channel ? calloc(1, sizeof(*notice)) : NULL;

	if (!notice)
		return NULL;
	notice->id = id;
	notice->event.type = type;
	notice->event.status = status;
	TAILQ_INSERT_TAIL(&id->notices, notice, of_id);
	id->notice_count++;
	enqueue(id->channel, notice);
	return notice;
}

struct crag_cm_notice *
crag_cm_raise_with(struct crag_cm_id *id, enum rdma_cm_event_type type, const struct crag_mad *mad)
{
	struct crag_cm_notice *notice = crag_cm_raise(id, type, (int)mad->status);
	unsigned int skip = type == RDMA_CM_EVENT_CONNECT_REQUEST ? CRAG_MAD_IP_HEADER_SIZE : 0;

	if (!notice)
		return NULL;
	notice->event.param = (struct crag_cm_param){
		.qpn = mad->qpn,
		.qkey = mad->qkey,
		.responder_resources = cm_min(mad->initiator_depth, CRAG_MAX_RD_ATOMIC),
		.initiator_depth = cm_min(mad->responder_resources, CRAG_MAX_RD_ATOMIC),
		.flow_control = mad->flow_control,
		.retry_count = mad->retry_count,
		.rnr_retry_count = mad->rnr_retry_count,
		.srq = mad->srq,
		.data_size = crag_mad_data_size(mad->type) - skip,
	};
	memcpy(notice->event.param.data, mad->data + skip, notice->event.param.data_size);
	return notice;
}

void
crag_cm_notice_drop(struct crag_cm_notice *notice)
{
	struct crag_cm_id *id = notice->id;

	dequeue(id->channel, notice);
	TAILQ_REMOVE(&id->notices, notice, of_id);
	id->notice_count--;
	free(notice);
}

bool
crag_cm_request_is_next(const struct crag_cm_channel *channel)
{
	return !TAILQ_EMPTY(&channel->notices) && TAILQ_FIRST(&channel->notices)->id->listener;
}

struct crag_cm_id *
crag_cm_take_event(struct crag_cm_channel *channel, const struct crag_cm_owner *heir,
		   struct crag_cm_event *event)
{
	struct crag_cm_notice *notice = TAILQ_FIRST(&channel->notices);

	if (!notice)
		return NULL;

	struct crag_cm_id *id = notice->id;

	*event = notice->event;
	event->cookie = id->owner.cookie;
	if (id->listener) {
		event->listener = id->listener->owner.handle;
		id->owner = *heir;
		crag_cm_id_claim(id);
	}
	event->id = id->owner.handle;
	crag_cm_query(id, &event->info);
	crag_cm_notice_drop(notice);
	return id;
}

static void
move(struct crag_cm_id *id, struct crag_cm_channel *channel)
{
	struct crag_cm_notice *notice;

	TAILQ_FOREACH(notice, &id->notices, of_id) {
		dequeue(id->channel, notice);
		enqueue(channel, notice);
	}
	id->channel = channel;
}

void
crag_cm_migrate(struct crag_cm_id *id, struct crag_cm_channel *channel)
{
	struct crag_cm_id *request;

	move(id, channel);
	TAILQ_FOREACH(request, &id->unclaimed, queue)
		move(request, channel);
}
