/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/events.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/verbs/cq.h"
#include "client/verbs/fork.h"
#include "client/verbs/qp.h"
#include "client/verbs/srq.h"

int
vb_channel_create(struct vb_context *ctx, struct ibv_comp_channel **made)
{
	struct crag_handle_reply reply;
	struct crag_call call = {.op = CRAG_OP_CREATE_CHANNEL, VB_REPLY(reply), .expected_fds = 1};
	struct vb_channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		return -ENOMEM;
	pthread_mutex_lock(&ctx->lock);

	int err = vb_call(ctx, &call);

	if (err) {
		free(channel);
	} else {
		channel->ibv.context = &ctx->verbs.context;
		channel->ibv.fd = call.reply_fds.fd[0];
		channel->handle = reply.handle;
		LIST_INSERT_HEAD(&ctx->channels, channel, link);
		*made = &channel->ibv;
	}
	pthread_mutex_unlock(&ctx->lock);
	return err;
}

int
vb_channel_destroy(struct ibv_comp_channel *ibv)
{
	struct vb_context *ctx = vb_context(ibv->context);
	struct vb_channel *channel = vb_channel(ibv);

	pthread_mutex_lock(&ctx->lock);

	int err = ibv->refcnt ? vb_refuse(-EBUSY, "CQs still use the channel: destroy them first")
			      : vb_destroy(ctx, CRAG_KIND_CHANNEL, channel->handle);

	if (!err)
		LIST_REMOVE(channel, link);
	pthread_mutex_unlock(&ctx->lock);
	if (err)
		return err;
	if (ibv->fd >= 0)
		close(ibv->fd);
	free(channel);
	return 0;
}

/* Blocks, or not, as the program has set the descriptor. Returns -EPIPE at the end. */
static int
receive(int fd, void *record, size_t size)
{
	ssize_t got = recv(fd, record, size, 0);

	if (got < 0)
		return errno == ECONNRESET ? -EPIPE : -errno;
	return (size_t)got == size ? 0 : -EPIPE;
}

/* Counts an event against its object. Returns NULL if that has been destroyed. */
static struct vb_object *
claim(struct vb_context *ctx, struct vb_table *table, uint32_t handle)
{
	pthread_mutex_lock(&ctx->event_lock);

	struct vb_object *object = vb_table_find(table, handle);

	if (object)
		object->unacked++;
	pthread_mutex_unlock(&ctx->event_lock);
	return object;
}

/* The caller holds the context's lock. */
static int
find_armed_cq(struct vb_context *ctx, struct ibv_comp_channel *ibv, uint32_t *handle)
{
	struct vb_channel *channel;
	struct vb_cq *cq;

	LIST_FOREACH(channel, &ctx->channels, link)
		if (&channel->ibv == ibv)
			break;
	if (!channel)
		return -EBADF;
	ctx->gone = true;
	LIST_FOREACH(cq, &ctx->cq_list, link) {
		if (cq->ibv.channel == ibv && !cq->told_daemon_gone && cq->shared->arm) {
			cq->told_daemon_gone = true;
			*handle = cq->ibv.handle;
			return 0;
		}
	}
	return -ENODEV;
}

/*
 * A channel's stream ends when the daemon has gone, and then each armed CQ gets one event, so that
 * its flushed requests are polled. It also ends when another thread frees the channel or the
 * context.
 */
static int
last_event(struct vb_context *ctx, struct ibv_comp_channel *channel, uint32_t *handle)
{
	if (!vb_lock_if_open(ctx))
		return -EBADF;

	int err = find_armed_cq(ctx, channel, handle);

	pthread_mutex_unlock(&ctx->lock);
	return err;
}

int
vb_channel_get_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct vb_context *ctx = vb_context(channel->context);
	struct vb_object *object = NULL;
	int fd = channel->fd;

	while (!object) {
		uint32_t handle;
		int err = receive(fd, &handle, sizeof(handle));

		if (err == -EPIPE)
			err = last_event(ctx, channel, &handle);
		if (err)
			return err;
		object = claim(ctx, &ctx->cqs, handle);
	}
	*cq = &vb_container(object, struct vb_cq, object)->ibv;
	*cq_context = (*cq)->cq_context;
	return 0;
}

/* The QP behind a work queue has no event but its failure. */
static void
name_qp(struct ibv_async_event *event, struct vb_qp *qp)
{
	if (qp->raw.rwq)
		*event = (struct ibv_async_event){.element.wq = &qp->raw.rwq->ibv,
						  .event_type = IBV_EVENT_WQ_FATAL};
	else
		event->element.qp = &qp->ibv;
}

/* Returns false for an event that the program must not see. */
static bool
translate(struct vb_context *ctx, const struct crag_async_event *record,
	  struct ibv_async_event *event)
{
	struct vb_object *object;

	*event = (struct ibv_async_event){.event_type = record->type};
	switch (record->kind) {
	case CRAG_KIND_CQ:
		if ((object = claim(ctx, &ctx->cqs, record->handle)))
			event->element.cq = &vb_container(object, struct vb_cq, object)->ibv;
		return object;
	case CRAG_KIND_QP:
		if ((object = claim(ctx, &ctx->qps, record->handle)))
			name_qp(event, vb_container(object, struct vb_qp, object));
		return object;
	case CRAG_KIND_SRQ:
		if ((object = claim(ctx, &ctx->srqs, record->handle)))
			event->element.srq = &vb_container(object, struct vb_srq, object)->ibv;
		return object;
	case CRAG_KIND_NONE:
		if (record->type == IBV_EVENT_DEVICE_FATAL)
			return !atomic_exchange(&ctx->told_fatal, true);
		event->element.port_num = VB_PORT;
		return true;
	default:
		return false;
	}
}

static int
last_async_event(struct vb_context *ctx, struct ibv_async_event *event)
{
	static const struct crag_async_event fatal = {.type = IBV_EVENT_DEVICE_FATAL};

	if (!vb_lock_if_open(ctx))
		return -EBADF;
	ctx->gone = true;

	bool first = translate(ctx, &fatal, event);

	pthread_mutex_unlock(&ctx->lock);
	return first ? 0 : -ENODEV;
}

int
vb_events_get_async(struct vb_context *ctx, struct ibv_async_event *event)
{
	struct crag_async_event record;
	int err;

	do
		err = receive(ctx->verbs.context.async_fd, &record, sizeof(record));
	while (!err && !translate(ctx, &record, event));
	return err == -EPIPE ? last_async_event(ctx, event) : err;
}

static enum crag_kind
kind_of(enum ibv_event_type type)
{
	switch (type) {
	case IBV_EVENT_CQ_ERR:
		return CRAG_KIND_CQ;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return CRAG_KIND_QP;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return CRAG_KIND_SRQ;
	default:
		return CRAG_KIND_NONE;
	}
}

struct ibv_context *
vb_events_owner(const struct ibv_async_event *event)
{
	switch (kind_of(event->event_type)) {
	case CRAG_KIND_CQ:
		return event->element.cq->context;
	case CRAG_KIND_QP:
		return event->element.qp->context;
	case CRAG_KIND_SRQ:
		return event->element.srq->context;
	default:
		return event->event_type == IBV_EVENT_WQ_FATAL ? event->element.wq->context : NULL;
	}
}

void
vb_events_ack_async(const struct ibv_async_event *event)
{
	struct vb_context *ctx = vb_context(vb_events_owner(event));
	enum crag_kind kind = kind_of(event->event_type);

	if (kind == CRAG_KIND_CQ)
		vb_events_ack(ctx, &vb_cq(event->element.cq)->object, 1);
	else if (kind == CRAG_KIND_QP)
		vb_events_ack(ctx, &vb_qp(event->element.qp)->object, 1);
	else if (kind == CRAG_KIND_SRQ)
		vb_events_ack(ctx, &vb_srq(event->element.srq)->object, 1);
	else if (event->event_type == IBV_EVENT_WQ_FATAL)
		vb_events_ack(ctx, &vb_qp(((struct vb_rwq *)event->element.wq)->qp)->object, 1);
}

void
vb_events_ack(struct vb_context *ctx, struct vb_object *object, unsigned int count)
{
	pthread_mutex_lock(&ctx->event_lock);
	object->unacked -= count;
	pthread_cond_broadcast(&ctx->acked);
	pthread_mutex_unlock(&ctx->event_lock);
}

void
vb_events_stop(struct vb_context *ctx, struct vb_table *table, struct vb_object *object)
{
	pthread_mutex_lock(&ctx->event_lock);
	vb_table_remove(table, object);
	pthread_mutex_unlock(&ctx->event_lock);
}

/* A forked child does not wait: the threads that would acknowledge stayed with the parent. */
void
vb_events_await_acks(struct vb_context *ctx, struct vb_object *object)
{
	int cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_mutex_lock(&ctx->event_lock);
	while (object->unacked > 0 && !ctx->inherited)
		pthread_cond_wait(&ctx->acked, &ctx->event_lock);
	pthread_mutex_unlock(&ctx->event_lock);
	pthread_setcancelstate(cancel, NULL);
}
