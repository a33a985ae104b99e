/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/cq.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/verbs/domain.h"
#include "client/verbs/events.h"

#define TIMESTAMPS                                                                                 \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

static uint32_t
flags_of(const struct ibv_cq_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
}

static struct ibv_pd *
parent_of(const struct ibv_cq_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : NULL;
}

static int
check_attr(struct vb_context *ctx, const struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_pd *parent = parent_of(attr);

	if (attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return vb_refuse(-EINVAL, "unknown bits in the CQ's comp_mask %#x: clear them",
				 attr->comp_mask);
	if (attr->wc_flags & ~(uint64_t)(IBV_WC_STANDARD_FLAGS | TIMESTAMPS) ||
	    flags_of(attr) & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		return vb_refuse(
			-EOPNOTSUPP,
			"the CQ's wc_flags or flags are not supported: ask only for the standard "
			"fields, timestamps and IBV_CREATE_CQ_ATTR_SINGLE_THREADED");
	if (attr->comp_vector >= ctx->engines)
		return vb_refuse(-EINVAL, "there is no completion vector %u: use one below %u",
				 attr->comp_vector, ctx->engines);
	if (parent && vb_check_owner(ctx, parent->context, "parent domain"))
		return -EINVAL;
	return attr->channel ? vb_check_owner(ctx, attr->channel->context, "channel") : 0;
}

static int
adopt_ring(struct vb_cq *cq, const struct crag_cq_reply *reply)
{
	int err = vb_map_ring(cq->ctx, &reply->ring, &cq->ring);

	if (!err)
		cq->ibv.cqe = reply->ring.slots;
	return err;
}

static int
adopt(struct vb_cq *cq, const struct crag_cq_reply *reply)
{
	struct vb_context *ctx = cq->ctx;
	int err = vb_map_place(ctx, reply->shared, sizeof(*cq->shared), (void **)&cq->shared);

	cq->ibv.handle = cq->object.handle = reply->handle;
	return err ?: adopt_ring(cq, reply) ?: vb_table_add(&ctx->cqs, &cq->object);
}

int
vb_cq_create(struct vb_context *ctx, const struct ibv_cq_init_attr_ex *attr, struct ibv_cq **made)
{
	int err = check_attr(ctx, attr);

	if (err)
		return err;

	struct vb_cq *cq = calloc(1, sizeof(*cq));

	if (!cq)
		return -ENOMEM;
	cq->ctx = ctx;
	cq->ibv.context = &ctx->verbs.context;
	cq->ibv.channel = attr->channel;
	cq->ibv.cq_context = attr->cq_context;
	cq->timed = attr->wc_flags & TIMESTAMPS;
	cq->batch_lock.elided = flags_of(attr) & IBV_CREATE_CQ_ATTR_SINGLE_THREADED ||
				vb_pd_single_threaded(parent_of(attr));
	vb_poll_install(&cq->ex);

	struct crag_cq_request request = {
		.entries = attr->cqe,
		.channel = attr->channel ? vb_channel(attr->channel)->handle : 0,
		.flags = cq->timed ? CRAG_CQ_TIMESTAMPS : 0,
	};
	struct crag_cq_reply reply;
	struct crag_call call = {.op = CRAG_OP_CREATE_CQ, VB_REQUEST(request), VB_REPLY(reply)};

	pthread_mutex_lock(&ctx->lock);
	err = vb_call(ctx, &call);
	if (!err && (err = adopt(cq, &reply)))
		vb_destroy(ctx, CRAG_KIND_CQ, reply.handle);
	if (err) {
		free(cq);
	} else {
		LIST_INSERT_HEAD(&ctx->cq_list, cq, link);
		cq->parent = vb_pd_hold(parent_of(attr));
		if (attr->channel)
			attr->channel->refcnt++;
		*made = &cq->ibv;
	}
	pthread_mutex_unlock(&ctx->lock);
	return err;
}

int
vb_cq_resize(struct ibv_cq *ibv, int entries)
{
	/* Stands in for a new ring that cannot be mapped, since the old one is already given up. */
	static struct crag_cqe_timed nothing;
	struct vb_cq *cq = vb_cq(ibv);
	struct crag_resize_request request = {.handle = ibv->handle, .entries = entries};
	struct crag_cq_reply reply;
	struct crag_call call = {.op = CRAG_OP_RESIZE_CQ, VB_REQUEST(request), VB_REPLY(reply)};

	pthread_mutex_lock(&cq->ctx->lock);
	vb_cq_sweep_all(cq->ctx);
	vb_lock(&cq->lock);

	int err = vb_call(cq->ctx, &call);

	if (!err && (err = adopt_ring(cq, &reply)))
		cq->ring = (struct vb_ring){.slots = (char *)&nothing, .stride = sizeof(nothing)};
	vb_unlock(&cq->lock);
	pthread_mutex_unlock(&cq->ctx->lock);
	return err;
}

int
vb_cq_destroy(struct ibv_cq *ibv)
{
	struct vb_cq *cq = vb_cq(ibv);
	struct vb_context *ctx = cq->ctx;

	pthread_mutex_lock(&ctx->lock);

	int err = LIST_EMPTY(&cq->queues)
			  ? vb_destroy(ctx, CRAG_KIND_CQ, ibv->handle)
			  : vb_refuse(-EBUSY, "a QP or an SRQ still uses the CQ: destroy it first");

	if (!err) {
		LIST_REMOVE(cq, link);
		vb_events_stop(ctx, &ctx->cqs, &cq->object);
		if (ibv->channel)
			ibv->channel->refcnt--;
	}
	pthread_mutex_unlock(&ctx->lock);
	if (err)
		return err;
	vb_events_await_acks(ctx, &cq->object);
	vb_pd_release(cq->parent);
	free(cq);
	return 0;
}

void
vb_cq_attach(struct ibv_cq *ibv, struct vb_wq *wq)
{
	struct vb_cq *cq = vb_cq(ibv);

	if (!cq)
		return;
	vb_lock(&cq->lock);
	LIST_INSERT_HEAD(&cq->queues, wq, link);
	vb_unlock(&cq->lock);
}

void
vb_cq_detach(struct ibv_cq *ibv, struct vb_wq *wq, uint32_t handle)
{
	struct vb_cq *cq = vb_cq(ibv);

	if (!cq)
		return;
	vb_cq_abandon(ibv, wq, handle);
	vb_lock(&cq->lock);
	LIST_REMOVE(wq, link);
	cq->flushing = NULL;
	vb_unlock(&cq->lock);
}
