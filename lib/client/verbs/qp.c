/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a QP: creating, opening and destroying. */
#include "client/verbs/qp.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/verbs/cq.h"
#include "client/verbs/domain.h"
#include "client/verbs/events.h"
#include "client/verbs/relay.h"
#include "client/verbs/send.h"
#include "client/verbs/srq.h"

#define KNOWN_FIELDS (2 * IBV_QP_INIT_ATTR_SEND_OPS_FLAGS - 1)
#define OPEN_FIELDS (IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE)

/* Stands in for the header that a QP without queues lacks. It reads as RESET, so every post fails.
 */
static struct crag_qp_shared unpostable;

static uint32_t
opcodes_of(enum ibv_qp_type type)
{
	const uint32_t ud = VB_OP(SEND) | VB_OP(SEND_WITH_IMM);
	const uint32_t uc = ud | VB_OPS_WRITE | VB_OPS_KEY;

	switch (type) {
	case IBV_QPT_RAW_PACKET:
		return VB_OP(SEND) | VB_OP(TSO);
	case IBV_QPT_UD:
		return ud;
	case IBV_QPT_UC:
		return uc;
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		return uc | VB_OP(SEND_WITH_INV) | VB_OP(RDMA_READ) | VB_OPS_ATOMIC |
		       VB_OP(ATOMIC_WRITE);
	default:
		return 0;
	}
}

/* The flags of ibv_create_qp_ex are numbered like the opcodes, except for the atomic write. */
static uint64_t
send_ops_of(uint32_t opcodes)
{
	return (opcodes & ~VB_OP(ATOMIC_WRITE)) |
	       (opcodes & VB_OP(ATOMIC_WRITE) ? IBV_QP_EX_WITH_ATOMIC_WRITE : 0);
}

static int
check_features(const struct ibv_qp_init_attr_ex *attr)
{
	uint32_t mask = attr->comp_mask;
	uint32_t opcodes = opcodes_of(attr->qp_type);

	if (mask & ~KNOWN_FIELDS)
		return vb_refuse(-EINVAL, "unknown bits in the QP's comp_mask %#x: clear them",
				 mask);
	if (attr->qp_type == IBV_QPT_DRIVER)
		return vb_refuse(-EOPNOTSUPP,
				 "the QP type is not supported: use RC, UC, UD, XRC or raw packet");
	if (mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags)
		return vb_refuse(-EOPNOTSUPP,
				 "QP creation flags are not supported: set create_flags to 0");
	if (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS && attr->send_ops_flags & ~send_ops_of(opcodes))
		return vb_refuse(
			-EOPNOTSUPP,
			"send_ops_flags has an operation that the QP's type lacks: leave it out");
	return 0;
}

/* Takes the objects that the type has a use for: programs leave rubbish in the other fields. */
static void
choose_objects(struct ibv_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return;
	qp->pd = attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL;
	if (attr->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE)
		return;
	qp->send_cq = attr->send_cq;
	if (attr->qp_type == IBV_QPT_XRC_SEND)
		return;
	qp->recv_cq = attr->recv_cq;
	qp->srq = attr->srq;
}

#define FOREIGN(ctx, object, what) ((object) && vb_check_owner(ctx, (object)->context, what))
#define HANDLE(object) ((object) ? (object)->handle : 0)

static int
check_objects(struct vb_context *ctx, const struct ibv_qp *qp, const struct ibv_xrcd *xrcd)
{
	if (FOREIGN(ctx, qp->pd, "PD") || FOREIGN(ctx, xrcd, "XRC domain") ||
	    FOREIGN(ctx, qp->send_cq, "send CQ") || FOREIGN(ctx, qp->recv_cq, "receive CQ") ||
	    FOREIGN(ctx, qp->srq, "SRQ"))
		return -EINVAL;
	return 0;
}

static int
map_queues(struct vb_context *ctx, struct vb_qp *qp, const struct crag_qp_reply *reply)
{
	const struct crag_qp_caps *caps = &reply->caps;

	qp->doorbell = (struct crag_doorbell *)ctx->doorbells.start + reply->engine;
	qp->max_inline = caps->max_inline_data;
	qp->room = reply->sq.slots ? reply->sq.stride - sizeof(struct crag_send_wqe) : 0;
	return vb_map_place(ctx, reply->shared, sizeof(*qp->shared), (void **)&qp->shared)
		       ?: vb_wq_init(&qp->sq, ctx, &reply->sq, caps->max_send_wr, caps->max_send_sge)
		       ?: vb_wq_init(&qp->rq, ctx, &reply->rq, caps->max_recv_wr, caps->max_recv_sge);
}

static int
adopt(struct vb_context *ctx, struct vb_qp *qp, const struct crag_qp_reply *reply)
{
	struct ibv_qp *ibv = &qp->ibv;

	ibv->context = &ctx->verbs.context;
	ibv->handle = qp->object.handle = reply->handle;
	ibv->qp_num = qp->sq.qp_num = qp->rq.qp_num = reply->qpn;
	qp->shared = &unpostable;
	qp->keys = &ctx->keys;
	qp->pd = HANDLE(ibv->pd);
	qp->opcodes = opcodes_of(ibv->qp_type);
	qp->sq.lock.elided = qp->rq.lock.elided = vb_pd_single_threaded(ibv->pd);
	qp->rq.receives = true;
	qp->rq.srq = vb_srq(ibv->srq);

	int err = ibv->send_cq ? map_queues(ctx, qp, reply) : 0;

	if (err || (err = vb_table_add(&ctx->qps, &qp->object)))
		return err;
	vb_cq_attach(ibv->send_cq, &qp->sq);
	vb_cq_attach(ibv->recv_cq, &qp->rq);
	vb_pd_hold(ibv->pd);
	if (qp->rq.srq)
		qp->rq.srq->users++;
	return 0;
}

static void
release(struct vb_qp *qp)
{
	free(qp->sq.wr_ids);
	free(qp->rq.wr_ids);
	free(qp);
}

/* Makes the QP that `call` asks for; `ibv` has the fields that the program chose. */
static int
establish(struct vb_context *ctx, const struct ibv_qp *ibv, struct crag_call call, bool probing,
	  struct ibv_qp **made)
{
	struct crag_qp_reply reply;
	struct vb_qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return -ENOMEM;
	qp->ibv = *ibv;
	call.reply = &reply;
	call.reply_size = sizeof(reply);
	pthread_mutex_lock(&ctx->lock);
	vb_cq_sweep_all(ctx);

	int err = vb_call_quietly(ctx, &call);

	if (err)
		vb_log(probing ? VB_LOG_DEBUG : vb_log_level_of(err), "%s", call.why);
	else if ((err = adopt(ctx, qp, &reply)))
		vb_destroy(ctx, CRAG_KIND_QP, reply.handle);
	pthread_mutex_unlock(&ctx->lock);
	if (err)
		release(qp);
	else
		*made = &qp->ibv;
	return err;
}

struct ibv_qp_cap
vb_qp_caps(const struct vb_qp *qp)
{
	return (struct ibv_qp_cap){.max_send_wr = qp->sq.depth,
				   .max_recv_wr = qp->rq.depth,
				   .max_send_sge = qp->sq.max_sge,
				   .max_recv_sge = qp->rq.max_sge,
				   .max_inline_data = qp->max_inline};
}

static struct crag_qp_caps
wanted_caps(const struct ibv_qp *qp, const struct ibv_qp_cap *cap)
{
	struct crag_qp_caps caps = {0};

	if (qp->send_cq) {
		caps.max_send_wr = cap->max_send_wr;
		caps.max_send_sge = cap->max_send_sge;
		caps.max_inline_data = cap->max_inline_data;
	}
	if (qp->recv_cq && !qp->srq) {
		caps.max_recv_wr = cap->max_recv_wr;
		caps.max_recv_sge = cap->max_recv_sge;
	}
	return caps;
}

int
vb_qp_create(struct vb_context *ctx, struct ibv_qp_init_attr_ex *attr, struct ibv_qp **made)
{
	struct ibv_qp ibv = {.qp_context = attr->qp_context, .qp_type = attr->qp_type};
	bool has_xrcd =
		attr->qp_type == IBV_QPT_XRC_RECV && attr->comp_mask & IBV_QP_INIT_ATTR_XRCD;
	struct ibv_xrcd *xrcd = has_xrcd ? attr->xrcd : NULL;
	struct vb_raw raw;

	choose_objects(&ibv, attr);

	int err = check_features(attr) ?: vb_raw_parse(ctx, attr, &raw) ?: check_objects(ctx, &ibv, xrcd);

	if (err)
		return err;

	struct crag_qp_request request = {.type = attr->qp_type,
					  .pd = HANDLE(ibv.pd),
					  .xrcd = vb_xrcd_handle(xrcd),
					  .send_cq = HANDLE(ibv.send_cq),
					  .recv_cq = HANDLE(ibv.recv_cq),
					  .srq = HANDLE(ibv.srq),
					  .caps = wanted_caps(&ibv, &attr->cap),
					  .max_tso_header = raw.max_tso_header};
	struct crag_call call = {.op = CRAG_OP_CREATE_QP, VB_REQUEST(request)};

	if (attr->qp_type == IBV_QPT_RAW_PACKET && (err = vb_raw_open_proof(&call.request_fds)))
		return err;
	/* No verb reports the inline limit, so programs search for it. */
	err = establish(ctx, &ibv, call, request.caps.max_inline_data > CRAG_MAX_INLINE, made);
	crag_fds_close(&call.request_fds);
	if (err)
		return err;

	struct vb_qp *qp = vb_qp(*made);

	qp->raw = raw;
	if (raw.table)
		raw.table->users++;
	qp->forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;
	qp->extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	vb_wr_install(&qp->ex);
	attr->cap = vb_qp_caps(qp);
	return 0;
}

int
vb_qp_open(struct vb_context *ctx, const struct ibv_qp_open_attr *attr, struct ibv_qp **made)
{
	if ((attr->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) != OPEN_FIELDS || !attr->xrcd ||
	    attr->qp_type != IBV_QPT_XRC_RECV)
		return vb_refuse(-EINVAL, "ibv_open_qp opens only XRC receive QPs: pass "
					  "IBV_QPT_XRC_RECV, the XRC domain and the QP number");
	if (FOREIGN(ctx, attr->xrcd, "XRC domain"))
		return -EINVAL;

	struct ibv_qp ibv = {
		.qp_context = attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL,
		.qp_type = attr->qp_type,
		.state = IBV_QPS_UNKNOWN,
	};
	struct crag_open_qp_request request = {.xrcd = vb_xrcd_handle(attr->xrcd),
					       .qpn = attr->qp_num};
	struct crag_call call = {.op = CRAG_OP_OPEN_QP, VB_REQUEST(request)};

	return establish(ctx, &ibv, call, false, made);
}

int
vb_qp_destroy(struct ibv_qp *ibv)
{
	struct vb_context *ctx = vb_context(ibv->context);
	struct vb_qp *qp = vb_qp(ibv);

	pthread_mutex_lock(&ctx->lock);

	int err = vb_destroy(ctx, CRAG_KIND_QP, ibv->handle);

	if (!err) {
		vb_events_stop(ctx, &ctx->qps, &qp->object);
		vb_cq_detach(ibv->send_cq, &qp->sq, ibv->handle);
		vb_cq_detach(ibv->recv_cq, &qp->rq, ibv->handle);
		if (qp->rq.srq)
			qp->rq.srq->users--;
	}
	pthread_mutex_unlock(&ctx->lock);
	if (err)
		return err;
	vb_relay_drain(ctx);
	vb_events_await_acks(ctx, &qp->object);
	vb_pd_release(ibv->pd);
	if (qp->raw.table)
		qp->raw.table->users--;
	release(qp);
	return 0;
}
