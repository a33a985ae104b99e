/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/event.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/rdmacm/connection.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/multicast.h"
#include "client/rdmacm/own.h"
#include "client/rdmacm/qp.h"

void
rcm_event_set_data(struct rcm_event *event, const void *data, uint8_t size)
{
	/* The parameters of datagram ids begin with the same two fields. */
	event->rdma.param.conn.private_data = size ? memcpy(event->data, data, size) : NULL;
	event->rdma.param.conn.private_data_len = size;
}

/* Returns false for an event that the program must not see. */
static bool
act_on(struct rdma_cm_event *event)
{
	struct rcm_id *id = rcm_id(event->id);

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		id->responder_resources = event->param.conn.responder_resources;
		id->initiator_depth = event->param.conn.initiator_depth;
		return !rcm_id_adopt(id, rcm_id(event->listen_id));
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		if (id->rdma.qp) {
			event->status = rcm_connection_accepted(id);
			id->failed = event->status;
			event->event = id->failed ? RDMA_CM_EVENT_CONNECT_ERROR
						  : RDMA_CM_EVENT_ESTABLISHED;
		}
		return true;
	case RDMA_CM_EVENT_REJECTED:
		rcm_qp_stop(id);
		return !id->failed;
	case RDMA_CM_EVENT_DISCONNECTED:
		id->disconnected = true;
		return !id->failed;
	case RDMA_CM_EVENT_MULTICAST_JOIN:
	case RDMA_CM_EVENT_MULTICAST_ERROR:
		rcm_multicast_on_event(id, event);
		return true;
	default:
		return true;
	}
}

static int
fetch(struct rcm_channel *channel, struct rcm_event *event, struct rcm_id *spare)
{
	int err = rcm_own_fetch(channel, event, spare);

	if (err != -EAGAIN)
		return err;
	return rcm_channel_next_local(channel, event) ? 0
						      : rcm_foreign_fetch(channel, event, spare);
}

int
rcm_event_post(struct rcm_id *id, int type, int status, uint64_t argument)
{
	if (!id->rdma.channel)
		return vb_refuse(-EINVAL, "the id's channel has been destroyed: make a new id");
	if (id->dying)
		return vb_refuse(-EINVAL, "another thread is destroying the id: make a new one");

	struct rcm_event *event = calloc(1, sizeof(*event));

	if (!event)
		return -ENOMEM;
	event->rdma = (struct rdma_cm_event){.id = &id->rdma, .event = type, .status = status};
	memcpy(&event->rdma.param, &argument, sizeof(argument));
	rcm_channel_post(id, event);
	return 0;
}

static void
charge(struct rcm_event *event, struct rcm_id *id)
{
	event->debtor = id;
	id->events_given++;
}

static void
settle(struct rcm_event *event)
{
	event->debtor->events_acked++;
	rcm_wake_all();
}

/* All memory is found first, as an event that has been fetched cannot be put back. */
static int
take(struct rcm_channel *channel, struct rdma_cm_event **taken)
{
	struct rcm_event *event = malloc(sizeof(*event));
	int err;

	if (!event)
		return -ENOMEM;
	do {
		struct rcm_id *spare = calloc(1, sizeof(*spare));

		*event = (struct rcm_event){0};
		err = spare ? fetch(channel, event, spare) : -ENOMEM;
		if (err || !event->rdma.listen_id)
			free(spare);
	} while (!err && !act_on(&event->rdma));
	if (err) {
		free(event);
		return err;
	}
	/* A program may destroy the id of a request before it acknowledges the request. */
	charge(event, rcm_id(event->rdma.listen_id ?: event->rdma.id));
	*taken = &event->rdma;
	return 0;
}

int
rcm_event_get(struct rcm_channel *channel, struct rdma_cm_event **event)
{
	int err;

	if (!channel || !event)
		return -EINVAL;
	while ((err = take(channel, event)) == -EAGAIN)
		if ((err = rcm_channel_wait(channel)))
			break;
	return err;
}

int
rcm_event_ack(struct rdma_cm_event *event)
{
	if (!event)
		return -EINVAL;
	settle(rcm_event(event));
	free(rcm_event(event));
	return 0;
}

void
rcm_event_keep(struct rcm_id *id, struct rdma_cm_event *event)
{
	settle(rcm_event(event));
	charge(rcm_event(event), id);
	id->rdma.event = event;
}

void
rcm_event_drop_kept(struct rcm_id *id)
{
	if (id->rdma.event)
		rcm_event_ack(id->rdma.event);
	id->rdma.event = NULL;
}

int
rcm_event_error(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		return -ENODEV;
	/* A positive status is the peer's reason for saying no. */
	if (event->event == RDMA_CM_EVENT_REJECTED || event->status > 0)
		return -ECONNREFUSED;
	return event->status;
}

int
rcm_event_finish(struct rcm_id *id)
{
	if (!id->synchronous)
		return 0;
	rcm_event_drop_kept(id);
	return rcm_event_get(rcm_channel(id->rdma.channel), &id->rdma.event)
		       ?: rcm_event_error(id->rdma.event);
}

#define NAMED(type) [RDMA_CM_EVENT_##type] = "RDMA_CM_EVENT_" #type
#define NAMED_NEWER(type) [RCM_EVENT_##type] = "RDMA_CM_EVENT_" #type

const char *
rcm_event_name(enum rdma_cm_event_type type)
{
	static const char *const names[] = {
		NAMED(ADDR_RESOLVED),
		NAMED(ADDR_ERROR),
		NAMED(ROUTE_RESOLVED),
		NAMED(ROUTE_ERROR),
		NAMED(CONNECT_REQUEST),
		NAMED(CONNECT_RESPONSE),
		NAMED(CONNECT_ERROR),
		NAMED(UNREACHABLE),
		NAMED(REJECTED),
		NAMED(ESTABLISHED),
		NAMED(DISCONNECTED),
		NAMED(DEVICE_REMOVAL),
		NAMED(MULTICAST_JOIN),
		NAMED(MULTICAST_ERROR),
		NAMED(ADDR_CHANGE),
		NAMED(TIMEWAIT_EXIT),
		NAMED_NEWER(ADDRINFO_RESOLVED),
		NAMED_NEWER(ADDRINFO_ERROR),
		NAMED_NEWER(USER),
	};

	return (size_t)type < sizeof(names) / sizeof(names[0]) ? names[type] : "UNKNOWN EVENT";
}
