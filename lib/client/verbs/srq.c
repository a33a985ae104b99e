/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/srq.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/verbs/cq.h"
#include "client/verbs/domain.h"
#include "client/verbs/events.h"

#define XRC_FIELDS (IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)

static bool
free_tag(struct vb_srq *srq, uint32_t tag, uint64_t *wr_id)
{
	if (tag >= srq->wq.depth || !srq->posted[tag])
		return false;
	*wr_id = srq->wq.wr_ids[tag];
	srq->posted[tag] = false;
	srq->free_tags[srq->free_count++] = tag;
	return true;
}

bool
vb_srq_retire(struct vb_srq *srq, uint16_t tag, uint64_t *wr_id)
{
	vb_lock(&srq->wq.lock);

	bool found = free_tag(srq, tag, wr_id);

	vb_unlock(&srq->wq.lock);
	return found;
}

bool
vb_srq_retire_any(struct vb_srq *srq, uint64_t *wr_id)
{
	bool found = false;

	vb_lock(&srq->wq.lock);
	for (uint32_t tag = 0; !found && srq->free_count < srq->wq.depth; tag++)
		found = free_tag(srq, tag, wr_id);
	vb_unlock(&srq->wq.lock);
	return found;
}

static int
check_attr(struct vb_context *ctx, const struct ibv_srq_init_attr_ex *attr, bool xrc)
{
	uint32_t mask = attr->comp_mask;

	if (mask >= IBV_SRQ_INIT_ATTR_RESERVED || !(mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
		return vb_refuse(-EINVAL, "an SRQ needs a PD and a known comp_mask");
	if (mask & IBV_SRQ_INIT_ATTR_TM ||
	    (mask & IBV_SRQ_INIT_ATTR_TYPE && attr->srq_type > IBV_SRQT_XRC))
		return vb_refuse(
			-EOPNOTSUPP,
			"the SRQ type is not supported: use IBV_SRQT_BASIC or IBV_SRQT_XRC");
	if (xrc && ((mask & XRC_FIELDS) != XRC_FIELDS || !attr->xrcd || !attr->cq))
		return vb_refuse(-EINVAL, "an XRC SRQ needs an XRC domain and a CQ");
	if (xrc && (vb_check_owner(ctx, attr->xrcd->context, "XRC domain") ||
		    vb_check_owner(ctx, attr->cq->context, "CQ")))
		return -EINVAL;
	return vb_check_owner(ctx, attr->pd->context, "PD");
}

static int
adopt(struct vb_context *ctx, struct vb_srq *srq, const struct crag_srq_reply *reply)
{
	srq->ibv.handle = srq->object.handle = reply->handle;
	srq->number = reply->srqn;
	srq->free_tags = calloc(reply->ring.slots, sizeof(*srq->free_tags));
	srq->posted = calloc(reply->ring.slots, sizeof(*srq->posted));
	if (!srq->free_tags || !srq->posted)
		return -ENOMEM;
	for (uint32_t tag = reply->max_wr; tag--;)
		srq->free_tags[srq->free_count++] = tag;
	srq->wq.receives = true;
	srq->wq.srq = srq;
	return vb_wq_init(&srq->wq, ctx, &reply->ring, reply->max_wr, reply->max_sge)
		       ?: vb_table_add(&ctx->srqs, &srq->object);
}

static void
release(struct vb_srq *srq)
{
	vb_pd_release(srq->ibv.pd);
	free(srq->wq.wr_ids);
	free(srq->free_tags);
	free(srq->posted);
	free(srq);
}

int
vb_srq_create(struct vb_context *ctx, struct ibv_srq_init_attr_ex *attr, struct ibv_srq **made)
{
	bool xrc = attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE && attr->srq_type == IBV_SRQT_XRC;
	int err = check_attr(ctx, attr, xrc);

	if (err)
		return err;

	struct crag_srq_request request = {.pd = attr->pd->handle,
					   .xrcd = xrc ? vb_xrcd_handle(attr->xrcd) : 0,
					   .cq = xrc ? attr->cq->handle : 0,
					   .max_wr = attr->attr.max_wr,
					   .max_sge = attr->attr.max_sge};
	struct crag_srq_reply reply;
	struct crag_call call = {.op = CRAG_OP_CREATE_SRQ, VB_REQUEST(request), VB_REPLY(reply)};
	struct vb_srq *srq = calloc(1, sizeof(*srq));

	if (!srq)
		return -ENOMEM;
	srq->ibv.context = &ctx->verbs.context;
	srq->ibv.srq_context = attr->srq_context;
	srq->ibv.pd = vb_pd_hold(attr->pd);
	srq->cq = xrc ? attr->cq : NULL;

	pthread_mutex_lock(&ctx->lock);
	err = vb_call(ctx, &call);
	if (!err && (err = adopt(ctx, srq, &reply)))
		vb_destroy(ctx, CRAG_KIND_SRQ, reply.handle);
	if (!err)
		vb_cq_attach(srq->cq, &srq->wq);
	pthread_mutex_unlock(&ctx->lock);
	if (err) {
		release(srq);
		return err;
	}
	attr->attr.max_wr = reply.max_wr;
	attr->attr.max_sge = reply.max_sge;
	*made = &srq->ibv;
	return 0;
}

int
vb_srq_modify(struct ibv_srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	struct crag_srq_limit request = {.handle = srq->handle, .limit = attr->srq_limit};
	struct crag_call call = {.op = CRAG_OP_ARM_SRQ, VB_REQUEST(request)};

	if (mask & ~IBV_SRQ_LIMIT)
		return vb_refuse(-EINVAL, "an SRQ cannot be resized: create it at full size, and "
					  "modify only IBV_SRQ_LIMIT");
	return mask ? vb_call(vb_context(srq->context), &call) : 0;
}

int
vb_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct crag_index_request request = {.index = srq->handle};
	struct crag_srq_limit reply;
	struct crag_call call = {.op = CRAG_OP_QUERY_SRQ, VB_REQUEST(request), VB_REPLY(reply)};
	int err = vb_call(vb_context(srq->context), &call);

	if (!err)
		*attr = (struct ibv_srq_attr){.max_wr = vb_srq(srq)->wq.depth,
					      .max_sge = vb_srq(srq)->wq.max_sge,
					      .srq_limit = reply.limit};
	return err;
}

int
vb_srq_destroy(struct ibv_srq *ibv)
{
	struct vb_context *ctx = vb_context(ibv->context);
	struct vb_srq *srq = vb_srq(ibv);

	pthread_mutex_lock(&ctx->lock);

	int err = srq->users ? vb_refuse(-EBUSY, "QPs still use the SRQ: destroy them first")
			     : vb_destroy(ctx, CRAG_KIND_SRQ, ibv->handle);

	if (!err) {
		vb_cq_detach(srq->cq, &srq->wq, ibv->handle);
		vb_events_stop(ctx, &ctx->srqs, &srq->object);
	}
	pthread_mutex_unlock(&ctx->lock);
	if (err)
		return err;
	vb_events_await_acks(ctx, &srq->object);
	release(srq);
	return 0;
}
