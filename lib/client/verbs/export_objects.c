/* SPDX-License-Identifier: BSD-3-Clause */
/* The exported verbs about the objects of a context. */
#include "client/verbs/ah.h"
#include "client/verbs/cq.h"
#include "client/verbs/dispatch.h"
#include "client/verbs/domain.h"
#include "client/verbs/events.h"
#include "client/verbs/mr.h"
#include "client/verbs/qp.h"
#include "client/verbs/srq.h"

struct ibv_pd *
ibv_alloc_pd(struct ibv_context *context)
{
	VB_DISPATCH(context, ibv_alloc_pd, context);
	return VB_AS_POINTER(struct ibv_pd, vb_pd_alloc, vb_context(context));
}

int
ibv_dealloc_pd(struct ibv_pd *pd)
{
	VB_DISPATCH(pd->context, ibv_dealloc_pd, pd);
	return vb_as_errno(vb_pd_free(pd));
}

struct ibv_mr *
ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	VB_DISPATCH(pd->context, ibv_reg_mr, pd, addr, length, access);
	return VB_AS_POINTER(struct ibv_mr, vb_mr_register, pd, addr, length, (uintptr_t)addr,
			     access);
}

struct ibv_mr *
ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	VB_DISPATCH(pd->context, ibv_reg_mr_iova, pd, addr, length, iova, access);
	return VB_AS_POINTER(struct ibv_mr, vb_mr_register, pd, addr, length, iova, access);
}

struct ibv_mr *
ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access)
{
	VB_DISPATCH(pd->context, ibv_reg_mr_iova2, pd, addr, length, iova, access);
	return VB_AS_POINTER(struct ibv_mr, vb_mr_register, pd, addr, length, iova, access);
}

int
ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length, int access)
{
	VB_DISPATCH(mr->context, ibv_rereg_mr, mr, flags, pd, addr, length, access);

	int err = vb_as_errno(vb_mr_reregister(mr, flags, pd, addr, length, access));

	/* ERR_INPUT is the one code which says that the old region is still valid. */
	if (err)
		return err == ENODEV ? IBV_REREG_MR_ERR_CMD : IBV_REREG_MR_ERR_INPUT;
	return 0;
}

int
ibv_dereg_mr(struct ibv_mr *mr)
{
	VB_DISPATCH(mr->context, ibv_dereg_mr, mr);
	return vb_as_errno(vb_mr_deregister(mr));
}

struct ibv_comp_channel *
ibv_create_comp_channel(struct ibv_context *context)
{
	VB_DISPATCH(context, ibv_create_comp_channel, context);
	return VB_AS_POINTER(struct ibv_comp_channel, vb_channel_create, vb_context(context));
}

int
ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	VB_DISPATCH(channel->context, ibv_destroy_comp_channel, channel);
	return vb_as_errno(vb_channel_destroy(channel));
}

int
ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	VB_DISPATCH(channel->context, ibv_get_cq_event, channel, cq, cq_context);
	return vb_as_minus_one(vb_channel_get_event(channel, cq, cq_context));
}

void
ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	VB_DISPATCH(cq->context, ibv_ack_cq_events, cq, nevents);
	vb_events_ack(vb_context(cq->context), &vb_cq(cq)->object, nevents);
}

struct ibv_cq *
ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
	      struct ibv_comp_channel *channel, int comp_vector)
{
	VB_DISPATCH(context, ibv_create_cq, context, cqe, cq_context, channel, comp_vector);

	struct ibv_cq_init_attr_ex attr = {.cqe = cqe,
					   .cq_context = cq_context,
					   .channel = channel,
					   .comp_vector = comp_vector};

	return VB_AS_POINTER(struct ibv_cq, vb_cq_create, vb_context(context), &attr);
}

int
ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	VB_DISPATCH(cq->context, ibv_resize_cq, cq, cqe);
	return vb_as_errno(vb_cq_resize(cq, cqe));
}

int
ibv_destroy_cq(struct ibv_cq *cq)
{
	VB_DISPATCH(cq->context, ibv_destroy_cq, cq);
	return vb_as_errno(vb_cq_destroy(cq));
}

struct ibv_srq *
ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	VB_DISPATCH(pd->context, ibv_create_srq, pd, srq_init_attr);

	struct ibv_srq_init_attr_ex attr = {.srq_context = srq_init_attr->srq_context,
					    .attr = srq_init_attr->attr,
					    .comp_mask = IBV_SRQ_INIT_ATTR_PD,
					    .pd = pd};
	struct ibv_srq *srq =
		VB_AS_POINTER(struct ibv_srq, vb_srq_create, vb_context(pd->context), &attr);

	srq_init_attr->attr = attr.attr;
	return srq;
}

int
ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	VB_DISPATCH(srq->context, ibv_modify_srq, srq, srq_attr, srq_attr_mask);
	return vb_as_errno(vb_srq_modify(srq, srq_attr, srq_attr_mask));
}

int
ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
	VB_DISPATCH(srq->context, ibv_query_srq, srq, srq_attr);
	return vb_as_errno(vb_srq_query(srq, srq_attr));
}

int
ibv_destroy_srq(struct ibv_srq *srq)
{
	VB_DISPATCH(srq->context, ibv_destroy_srq, srq);
	return vb_as_errno(vb_srq_destroy(srq));
}

struct ibv_qp *
ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	VB_DISPATCH(pd->context, ibv_create_qp, pd, qp_init_attr);

	struct ibv_qp_init_attr_ex attr = {.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd};

	/* The extended structure begins with the fields of the plain one. */
	memcpy(&attr, qp_init_attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));

	struct ibv_qp *qp =
		VB_AS_POINTER(struct ibv_qp, vb_qp_create, vb_context(pd->context), &attr);

	qp_init_attr->cap = attr.cap;
	return qp;
}

struct ibv_qp_ex *
ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	VB_DISPATCH(qp->context, ibv_qp_to_qp_ex, qp);
	return vb_qp(qp)->extended ? &vb_qp(qp)->ex : NULL;
}

int
ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	VB_DISPATCH(qp->context, ibv_modify_qp, qp, attr, attr_mask);
	return vb_as_errno(vb_qp_modify(qp, attr, attr_mask));
}

int
ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
	     struct ibv_qp_init_attr *init_attr)
{
	VB_DISPATCH(qp->context, ibv_query_qp, qp, attr, attr_mask, init_attr);
	return vb_as_errno(vb_qp_query(qp, attr, init_attr));
}

int
ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	VB_DISPATCH(qp->context, ibv_query_qp_data_in_order, qp, op, flags);
	/* Only a WRITE's last byte is ordered; a copy stores the others in any order. */
	return 0;
}

int
ibv_destroy_qp(struct ibv_qp *qp)
{
	VB_DISPATCH(qp->context, ibv_destroy_qp, qp);
	return vb_as_errno(vb_qp_destroy(qp));
}

int
ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	VB_DISPATCH(qp->context, ibv_attach_mcast, qp, gid, lid);
	return vb_as_errno(vb_qp_multicast(qp, CRAG_OP_ATTACH_MCAST, gid));
}

int
ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	VB_DISPATCH(qp->context, ibv_detach_mcast, qp, gid, lid);
	return vb_as_errno(vb_qp_multicast(qp, CRAG_OP_DETACH_MCAST, gid));
}

struct ibv_ah *
ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	VB_DISPATCH(pd->context, ibv_create_ah, pd, attr);
	return VB_AS_POINTER(struct ibv_ah, vb_ah_create, pd, attr);
}

int
ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
		    struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
	VB_DISPATCH(context, ibv_init_ah_from_wc, context, port_num, wc, grh, ah_attr);
	return vb_as_minus_one(vb_ah_attr_from_wc(vb_context(context), port_num, wc, grh, ah_attr));
}

struct ibv_ah *
ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port_num)
{
	VB_DISPATCH(pd->context, ibv_create_ah_from_wc, pd, wc, grh, port_num);
	return VB_AS_POINTER(struct ibv_ah, vb_ah_create_from_wc, pd, wc, grh, port_num);
}

int
ibv_destroy_ah(struct ibv_ah *ah)
{
	VB_DISPATCH(ah->context, ibv_destroy_ah, ah);
	return vb_as_errno(vb_ah_destroy(ah));
}
