/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/qp.h"

#include <fcntl.h>
#include <stdlib.h>

#include "client/base/log.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/multicast.h"

/* The XRC domain of a context's ids. Like the context, it lasts as long as the process. */
struct shared_xrcd {
	SLIST_ENTRY(shared_xrcd) link;
	struct ibv_context *verbs;
	struct ibv_xrcd *xrcd;
};

static int
default_xrcd(struct ibv_context *verbs, struct ibv_xrcd **xrcd)
{
	static SLIST_HEAD(, shared_xrcd) domains;
	struct ibv_xrcd_init_attr attr = {.comp_mask =
						  IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
					  .fd = -1,
					  .oflags = O_CREAT};
	struct shared_xrcd *shared = SLIST_FIRST(&domains);

	while (shared && shared->verbs != verbs)
		shared = SLIST_NEXT(shared, link);
	if (!shared) {
		if (!(shared = calloc(1, sizeof(*shared))))
			return -ENOMEM;
		shared->verbs = verbs;
		SLIST_INSERT_HEAD(&domains, shared, link);
	}
	if (!shared->xrcd && !(shared->xrcd = ibv_open_xrcd(verbs, &attr)))
		return -errno;
	*xrcd = shared->xrcd;
	return 0;
}

static void
destroy_cq(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
	if (*cq)
		ibv_destroy_cq(*cq);
	if (*channel)
		ibv_destroy_comp_channel(*channel);
	*cq = NULL;
	*channel = NULL;
}

static void
destroy_unused_cqs(struct rdma_cm_id *id)
{
	if (id->qp)
		return;
	if (id->send_cq == id->recv_cq)
		id->send_cq = NULL;
	if (id->send_cq_channel == id->recv_cq_channel)
		id->send_cq_channel = NULL;
	destroy_cq(&id->send_cq, &id->send_cq_channel);
	if (!id->srq)
		destroy_cq(&id->recv_cq, &id->recv_cq_channel);
}

/* rdma_get_send_comp and its like expect each CQ to have a channel, and the id as its context. */
static int
default_cq(struct rdma_cm_id *id, uint32_t entries, struct ibv_cq **cq,
	   struct ibv_comp_channel **channel, struct ibv_cq **chosen)
{
	if (*chosen)
		return 0;
	if (!*cq && (!(*channel = ibv_create_comp_channel(id->verbs)) ||
		     !(*cq = ibv_create_cq(id->verbs, entries ?: 1, id, *channel, 0))))
		return -errno;
	*chosen = *cq;
	return 0;
}

static int
default_recv_cq(struct rdma_cm_id *id, uint32_t entries, struct ibv_cq **chosen)
{
	return default_cq(id, entries, &id->recv_cq, &id->recv_cq_channel, chosen);
}

static int
check(const struct rdma_cm_id *id, const char *what, const void *existing, const struct ibv_pd *pd)
{
	if (existing)
		return vb_refuse(-EINVAL, "the id already has its %s: destroy that first", what);
	if (!id->verbs)
		return vb_refuse(-EINVAL,
				 "the id has no device for the %s: bind it to a local address, or "
				 "resolve the peer's",
				 what);
	if (pd && pd->context != id->verbs)
		return vb_refuse(-EINVAL,
				 "the PD belongs to another context: allocate it on id->verbs");
	return 0;
}

static int
fill_qp_defaults(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	int err = 0;

	if (attr->qp_type == IBV_QPT_XRC_RECV) {
		if (!(attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) || !attr->xrcd)
			err = default_xrcd(id->verbs, &attr->xrcd);
		attr->comp_mask |= IBV_QP_INIT_ATTR_XRCD;
		return err;
	}
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (attr->qp_type != IBV_QPT_XRC_SEND) {
		struct ibv_srq_attr shared = {0};

		attr->srq = attr->srq ?: id->srq;
		if (attr->srq && !attr->recv_cq)
			ibv_query_srq(attr->srq, &shared);
		err = default_recv_cq(id, shared.max_wr ?: attr->cap.max_recv_wr, &attr->recv_cq);
	}
	return err
		       ?: default_cq(id, attr->cap.max_send_wr, &id->send_cq, &id->send_cq_channel,
				     &attr->send_cq);
}

static int
advance(struct rcm_id *id, enum ibv_qp_state state, const struct rdma_conn_param *chosen)
{
	struct ibv_qp_attr attr = {.qp_state = state};
	int mask = 0;
	int err = id->provider->qp_attr(id, &attr, &mask);

	if (err)
		return err;
	if (chosen) {
		attr.max_dest_rd_atomic = chosen->responder_resources;
		attr.max_rd_atomic = chosen->initiator_depth;
	}
	return -ibv_modify_qp(id->rdma.qp, &attr, mask);
}

/* A datagram QP needs no peer, so it is ready at once. */
static int
start(struct rcm_id *id)
{
	struct ibv_qp_attr rtr = {.qp_state = IBV_QPS_RTR}, rts = {.qp_state = IBV_QPS_RTS};
	int err = advance(id, IBV_QPS_INIT, NULL);

	if (err || !rcm_id_is_datagram(id))
		return err;
	return -(ibv_modify_qp(id->rdma.qp, &rtr, IBV_QP_STATE)
			 ?: ibv_modify_qp(id->rdma.qp, &rts, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

int
rcm_qp_create_ex(struct rcm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct rdma_cm_id *rdma = &id->rdma;
	struct ibv_cq *send_cq = attr->send_cq, *recv_cq = attr->recv_cq;
	int err = check(rdma, "QP", rdma->qp,
			attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL);

	if (err)
		return err;
	err = fill_qp_defaults(rdma, attr);
	if (!err)
		err = (rdma->qp = ibv_create_qp_ex(rdma->verbs, attr)) ? start(id) : -errno;
	if (!err) {
		rdma->pd = rdma->qp->pd ?: rdma->pd;
		return 0;
	}
	if (rdma->qp)
		ibv_destroy_qp(rdma->qp);
	rdma->qp = NULL;
	destroy_unused_cqs(rdma);
	/* The program may try again with smaller queues. */
	attr->send_cq = send_cq;
	attr->recv_cq = recv_cq;
	return err;
}

int
rcm_qp_create(struct rcm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {.qp_context = attr->qp_context,
					       .send_cq = attr->send_cq,
					       .recv_cq = attr->recv_cq,
					       .srq = attr->srq,
					       .cap = attr->cap,
					       .qp_type = attr->qp_type,
					       .sq_sig_all = attr->sq_sig_all,
					       .comp_mask = pd ? IBV_QP_INIT_ATTR_PD : 0,
					       .pd = pd};
	int err = rcm_qp_create_ex(id, &extended);

	if (!err) {
		attr->send_cq = extended.send_cq;
		attr->recv_cq = extended.recv_cq;
		attr->srq = extended.srq;
		attr->cap = extended.cap;
	}
	return err;
}

int
rcm_qp_destroy(struct rcm_id *id)
{
	struct ibv_qp *qp = id->rdma.qp;

	if (!qp)
		return 0;
	rcm_multicast_detach_all(id);
	id->rdma.qp = NULL;
	rcm_unlock();
	ibv_destroy_qp(qp);
	destroy_unused_cqs(&id->rdma);
	rcm_lock();
	return 0;
}

/* INIT comes again because the access flags are known only now. */
int
rcm_qp_connect(struct rcm_id *id, const struct rdma_conn_param *chosen)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	int err = 0;

	for (size_t i = 0; id->rdma.qp && !err && i < sizeof(states) / sizeof(states[0]); i++)
		err = advance(id, states[i], chosen);
	return err;
}

void
rcm_qp_stop(struct rcm_id *id)
{
	struct ibv_qp *qp = id->rdma.qp;

	if (!qp || rcm_id_is_datagram(id))
		return;

	/* iWARP closes a connection gracefully by way of SQD. */
	bool drains = qp->context->device->transport_type == IBV_TRANSPORT_IWARP;
	struct ibv_qp_attr attr = {.qp_state = drains ? IBV_QPS_SQD : IBV_QPS_ERR};

	ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}

static int
fill_srq_defaults(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	int err = 0;

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
		attr->pd = id->pd;
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
		attr->srq_type = id->qp_type == IBV_QPT_XRC_RECV ? IBV_SRQT_XRC : IBV_SRQT_BASIC;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_TYPE;
	if (attr->srq_type != IBV_SRQT_XRC)
		return 0;

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_XRCD) || !attr->xrcd)
		err = default_xrcd(id->verbs, &attr->xrcd);
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ))
		attr->cq = NULL;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	return err ?: default_recv_cq(id, attr->attr.max_wr, &attr->cq);
}

int
rcm_srq_create_ex(struct rcm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	struct rdma_cm_id *rdma = &id->rdma;
	int err = check(rdma, "SRQ", rdma->srq,
			attr->comp_mask & IBV_SRQ_INIT_ATTR_PD ? attr->pd : NULL);

	if (err)
		return err;
	err = fill_srq_defaults(rdma, attr);
	if (!err && !(rdma->srq = ibv_create_srq_ex(rdma->verbs, attr)))
		err = -errno;
	if (err)
		destroy_unused_cqs(rdma);
	else
		rdma->pd = attr->pd;
	return err;
}

int
rcm_srq_create(struct rcm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {.srq_context = attr->srq_context,
						.attr = attr->attr,
						.comp_mask = IBV_SRQ_INIT_ATTR_PD,
						.pd = pd};
	int err = rcm_srq_create_ex(id, &extended);

	attr->attr = extended.attr;
	return err;
}

int
rcm_srq_destroy(struct rcm_id *id)
{
	struct ibv_srq *srq = id->rdma.srq;

	if (!srq)
		return 0;
	id->rdma.srq = NULL;
	rcm_unlock();
	ibv_destroy_srq(srq);
	destroy_unused_cqs(&id->rdma);
	rcm_lock();
	return 0;
}
