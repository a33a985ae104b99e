/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion channels and asynchronous events. Any thread may call these. */
#pragma once

#include "client/verbs/context.h"

struct vb_channel {
	struct ibv_comp_channel ibv; /* `refcnt` is under the context's lock */
	uint32_t handle;
	LIST_ENTRY(vb_channel) link;
};

static inline struct vb_channel *
vb_channel(struct ibv_comp_channel *channel)
{
	return (struct vb_channel *)channel;
}

int vb_channel_create(struct vb_context *ctx, struct ibv_comp_channel **channel);
int vb_channel_destroy(struct ibv_comp_channel *channel);
int vb_channel_get_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context);

int vb_events_get_async(struct vb_context *ctx, struct ibv_async_event *event);
/* Returns the context of the object that an event is about; NULL for a port or a device. */
struct ibv_context *vb_events_owner(const struct ibv_async_event *event);
void vb_events_ack_async(const struct ibv_async_event *event);
void vb_events_ack(struct vb_context *ctx, struct vb_object *object, unsigned int count);

/* Takes an object out of its table, so that its events are skipped. Needs the context's lock. */
void vb_events_stop(struct vb_context *ctx, struct vb_table *table, struct vb_object *object);
/* Must not be called with the context's lock. */
void vb_events_await_acks(struct vb_context *ctx, struct vb_object *object);
