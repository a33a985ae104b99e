/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's attributes and multicast groups. The daemon judges every change. */
#include "client/base/attr.h"
#include "client/verbs/cq.h"
#include "client/verbs/qp.h"
#include "client/verbs/relay.h"

/* Holds off posting, so that the positions in the request stay true. */
static int
reset(struct vb_qp *qp, struct crag_modify_request *request, struct crag_call *call)
{
	struct ibv_qp *ibv = &qp->ibv;
	struct vb_context *ctx = vb_context(ibv->context);

	vb_lock(&qp->sq.lock);
	vb_lock(&qp->rq.lock);
	pthread_mutex_lock(&ctx->lock);
	request->sq_position = vb_wq_head(&qp->sq);
	request->rq_position = vb_wq_head(&qp->rq);

	int err = vb_call(ctx, call);

	if (!err) {
		vb_cq_purge(ibv->send_cq, &qp->sq, ibv->handle);
		vb_cq_purge(ibv->recv_cq, &qp->rq, ibv->handle);
	}
	pthread_mutex_unlock(&ctx->lock);
	vb_unlock(&qp->rq.lock);
	vb_unlock(&qp->sq.lock);
	return err;
}

int
vb_qp_modify(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct vb_context *ctx = vb_context(qp->context);
	struct crag_modify_request request = {
		.handle = qp->handle, .mask = mask, .attr = vb_qp_attr_encode(attr)};
	struct crag_call call = {.op = CRAG_OP_MODIFY_QP, VB_REQUEST(request)};
	bool resets = mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET && !ctx->inherited;
	int err = resets ? reset(vb_qp(qp), &request, &call) : vb_call(ctx, &call);

	if (err || !(mask & IBV_QP_STATE))
		return err;
	qp->state = attr->qp_state;
	if (resets || attr->qp_state == IBV_QPS_ERR)
		vb_relay_drain(ctx);
	return 0;
}

int
vb_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
	struct crag_index_request request = {.index = qp->handle};
	struct crag_qp_attr reply;
	struct crag_call call = {.op = CRAG_OP_QUERY_QP, VB_REQUEST(request), VB_REPLY(reply)};
	int err = vb_call(vb_context(qp->context), &call);

	if (err)
		return err;

	struct ibv_qp_attr all = vb_qp_attr_decode(&reply);

	all.cap = vb_qp_caps(vb_qp(qp));
	/* The structure of a program that was built before `rate_limit` ends there. */
	memcpy(attr, &all, offsetof(struct ibv_qp_attr, rate_limit));
	qp->state = all.qp_state;
	*init = (struct ibv_qp_init_attr){.qp_context = qp->qp_context,
					  .send_cq = qp->send_cq,
					  .recv_cq = qp->recv_cq,
					  .srq = qp->srq,
					  .cap = all.cap,
					  .qp_type = qp->qp_type,
					  .sq_sig_all = !!vb_qp(qp)->forced_flags};
	return 0;
}

int
vb_qp_multicast(struct ibv_qp *qp, enum crag_op op, const union ibv_gid *group)
{
	struct vb_context *ctx = vb_context(qp->context);
	struct crag_mcast_request request = {.qp = qp->handle};
	struct crag_call call = {.op = op, VB_REQUEST(request)};

	/* Leaving is a part of cleaning up, which succeeds without a daemon. */
	if (op == CRAG_OP_DETACH_MCAST && (ctx->inherited || vb_daemon_gone(ctx)))
		return 0;
	memcpy(request.gid, group->raw, sizeof(request.gid));
	return vb_call(ctx, &call);
}
