/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive work queues, and the indirection tables that spread frames over them. */
#include <stdlib.h>

#include "client/base/convention.h"
#include "client/base/log.h"
#include "client/verbs/qp.h"
#include "client/verbs/query.h"

static struct vb_rwq *
vb_rwq(struct ibv_wq *wq)
{
	return (struct vb_rwq *)wq;
}

static int
post_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return vb_post_recv(vb_rwq(wq)->qp, wr, bad);
}

static int
step(struct ibv_qp *qp, enum ibv_qp_state state)
{
	return vb_qp_modify(qp, &(struct ibv_qp_attr){.qp_state = state, .port_num = VB_PORT},
			    IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0));
}

/* A work queue in RESET takes requests, as a QP does in INIT. */
static int
make_queue(struct vb_context *ctx, struct ibv_wq_init_attr *attr, struct ibv_wq **made)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = attr->pd,
		.send_cq = attr->cq,
		.recv_cq = attr->cq,
		.cap = {.max_recv_wr = attr->max_wr, .max_recv_sge = attr->max_sge},
	};

	if (attr->wq_type != IBV_WQT_RQ || attr->comp_mask >= IBV_WQ_INIT_ATTR_RESERVED)
		return vb_refuse(-EINVAL, "a work queue needs IBV_WQT_RQ and a known comp_mask");
	if (attr->comp_mask && attr->create_flags)
		return vb_refuse(
			-EOPNOTSUPP,
			"work queue creation flags are not supported: set create_flags to 0");

	struct vb_rwq *rwq = calloc(1, sizeof(*rwq));
	int err = rwq ? vb_qp_create(ctx, &init, &rwq->qp) : -ENOMEM;

	if (!err && (err = step(rwq->qp, IBV_QPS_INIT)))
		vb_qp_destroy(rwq->qp);
	if (err) {
		free(rwq);
		return err;
	}
	vb_qp(rwq->qp)->raw.rwq = rwq;
	rwq->ibv = (struct ibv_wq){.context = rwq->qp->context,
				   .pd = attr->pd,
				   .cq = attr->cq,
				   .wq_num = rwq->qp->qp_num,
				   .handle = rwq->qp->handle,
				   .post_recv = post_recv};
	attr->max_wr = init.cap.max_recv_wr;
	attr->max_sge = init.cap.max_recv_sge;
	*made = &rwq->ibv;
	return 0;
}

static struct ibv_wq *
create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	return VB_AS_POINTER(struct ibv_wq, make_queue, vb_context(context), attr);
}

static int
change_state(struct ibv_wq *wq, const struct ibv_wq_attr *attr)
{
	struct ibv_qp *qp = vb_rwq(wq)->qp;
	enum ibv_qp_state now = vb_qp_state(vb_qp(qp));
	enum ibv_wq_state from = now == IBV_QPS_ERR   ? IBV_WQS_ERR
				 : now == IBV_QPS_RTR ? IBV_WQS_RDY
						      : IBV_WQS_RESET;
	enum ibv_wq_state to = attr->attr_mask & IBV_WQ_ATTR_STATE ? attr->wq_state : from;
	int err = 0;

	if (attr->attr_mask & IBV_WQ_ATTR_FLAGS && attr->flags & attr->flags_mask)
		return vb_refuse(-EOPNOTSUPP,
				 "work queue flags are not supported: leave out IBV_WQ_ATTR_FLAGS");
	if (attr->attr_mask >= IBV_WQ_ATTR_RESERVED || to > IBV_WQS_ERR ||
	    (attr->attr_mask & IBV_WQ_ATTR_CURR_STATE && attr->curr_wq_state != from))
		return vb_refuse(
			-EINVAL,
			"the work queue's attr_mask, wq_state or curr_wq_state is wrong: pass "
			"known bits, a valid state, and the state that the queue is in");
	if (to != from)
		err = to == IBV_WQS_RESET ? step(qp, IBV_QPS_RESET) ?: step(qp, IBV_QPS_INIT)
					  : step(qp, to == IBV_WQS_RDY ? IBV_QPS_RTR : IBV_QPS_ERR);
	if (!err)
		wq->state = to;
	return err;
}

static int
modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	return vb_as_errno(change_state(wq, attr));
}

static int
destroy_wq(struct ibv_wq *wq)
{
	struct vb_rwq *rwq = vb_rwq(wq);
	int err = rwq->users ? vb_refuse(-EBUSY, "an indirection table still uses the work queue: "
						 "destroy it first")
			     : vb_qp_destroy(rwq->qp);

	if (!err)
		free(rwq);
	return vb_as_errno(err);
}

static int
make_table(struct vb_context *ctx, const struct ibv_rwq_ind_table_init_attr *attr,
	   struct ibv_rwq_ind_table **made)
{
	if (attr->comp_mask || !attr->ind_tbl ||
	    attr->log_ind_tbl_size > (uint32_t)__builtin_ctz(CRAG_MAX_RSS_TABLE))
		return vb_refuse(-EINVAL, "an indirection table needs from 1 to %u work queues",
				 CRAG_MAX_RSS_TABLE);

	uint32_t count = 1u << attr->log_ind_tbl_size;

	for (uint32_t i = 0; i < count; i++)
		if (!attr->ind_tbl[i] ||
		    vb_check_owner(ctx, attr->ind_tbl[i]->context, "work queue"))
			return -EINVAL;

	struct vb_rss_table *table = calloc(1, sizeof(*table) + count * sizeof(void *));

	if (!table)
		return -ENOMEM;
	table->ibv.context = &ctx->verbs.context;
	table->count = count;
	for (uint32_t i = 0; i < count; i++) {
		table->queues[i] = vb_rwq(attr->ind_tbl[i]);
		table->queues[i]->users++;
	}
	*made = &table->ibv;
	return 0;
}

static struct ibv_rwq_ind_table *
create_table(struct ibv_context *context, struct ibv_rwq_ind_table_init_attr *attr)
{
	return VB_AS_POINTER(struct ibv_rwq_ind_table, make_table, vb_context(context), attr);
}

static int
destroy_table(struct ibv_rwq_ind_table *ibv)
{
	struct vb_rss_table *table = (struct vb_rss_table *)ibv;

	if (table->users)
		return vb_as_errno(vb_refuse(
			-EBUSY, "a QP still uses the indirection table: destroy it first"));
	for (uint32_t i = 0; i < table->count; i++)
		table->queues[i]->users--;
	free(table);
	return 0;
}

void
vb_rwq_install(struct verbs_context *verbs)
{
	verbs->create_wq = create_wq;
	verbs->modify_wq = modify_wq;
	verbs->destroy_wq = destroy_wq;
	verbs->create_rwq_ind_table = create_table;
	verbs->destroy_rwq_ind_table = destroy_table;
}
