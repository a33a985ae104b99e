/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The verbs that <infiniband/verbs.h> defines inline and that call through the context. For an
 * entry that is left NULL, the header itself returns EOPNOTSUPP.
 */
#include "client/base/convention.h"
#include "client/verbs/cq.h"
#include "client/verbs/domain.h"
#include "client/verbs/mr.h"
#include "client/verbs/qp.h"
#include "client/verbs/query.h"
#include "client/verbs/srq.h"

static int
query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
		struct ibv_device_attr_ex *attr, size_t size)
{
	return vb_as_errno(input && input->comp_mask
				   ? -EINVAL
				   : vb_query_device(vb_context(context), attr, size));
}

static int
query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr, size_t size)
{
	return vb_as_errno(vb_query_port(vb_context(context), port, attr, size));
}

static int
query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	(void)context;
	return vb_as_errno(vb_query_clock(values));
}

static struct ibv_td *
alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	return VB_AS_POINTER(struct ibv_td, vb_td_alloc, vb_context(context), attr);
}

static int
dealloc_td(struct ibv_td *td)
{
	return vb_as_errno(vb_td_free(td));
}

static struct ibv_pd *
alloc_parent_domain(struct ibv_context *context, struct ibv_parent_domain_init_attr *attr)
{
	return VB_AS_POINTER(struct ibv_pd, vb_pd_alloc_parent, vb_context(context), attr);
}

static struct ibv_xrcd *
open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	return VB_AS_POINTER(struct ibv_xrcd, vb_xrcd_open, vb_context(context), attr);
}

static int
close_xrcd(struct ibv_xrcd *xrcd)
{
	return vb_as_errno(vb_xrcd_close(xrcd));
}

static struct ibv_mw *
alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	return VB_AS_POINTER(struct ibv_mw, vb_mw_alloc, pd, type, 0);
}

static int
dealloc_mw(struct ibv_mw *mw)
{
	return vb_as_errno(vb_mw_free(mw));
}

static int
advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags, struct ibv_sge *list,
	  uint32_t count)
{
	return vb_as_errno(vb_mr_advise(pd, advice, flags, list, count));
}

static struct ibv_cq_ex *
create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	return (struct ibv_cq_ex *)VB_AS_POINTER(struct ibv_cq, vb_cq_create, vb_context(context),
						 attr);
}

static struct ibv_srq *
create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	return VB_AS_POINTER(struct ibv_srq, vb_srq_create, vb_context(context), attr);
}

static int
get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	*number = vb_srq(srq)->number;
	return 0;
}

static struct ibv_qp *
create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	return VB_AS_POINTER(struct ibv_qp, vb_qp_create, vb_context(context), attr);
}

static struct ibv_qp *
open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	return VB_AS_POINTER(struct ibv_qp, vb_qp_open, vb_context(context), attr);
}

void
vb_install_ops(struct verbs_context *verbs)
{
	verbs->sz = sizeof(*verbs);
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	verbs->context.ops = (struct ibv_context_ops){
		._compat_query_device = ibv_query_device,
		._compat_query_port = ibv_query_port,
		.alloc_mw = alloc_mw,
		.bind_mw = vb_bind_mw,
		.dealloc_mw = dealloc_mw,
		.poll_cq = vb_poll_cq,
		.req_notify_cq = vb_req_notify_cq,
		.post_srq_recv = vb_post_srq_recv,
		.post_send = vb_post_send,
		.post_recv = vb_post_recv,
	};
	verbs->query_device_ex = query_device_ex;
	verbs->query_port = query_port;
	verbs->query_rt_values = query_rt_values;
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->alloc_parent_domain = alloc_parent_domain;
	verbs->open_xrcd = open_xrcd;
	verbs->close_xrcd = close_xrcd;
	verbs->advise_mr = advise_mr;
	verbs->create_cq_ex = create_cq_ex;
	verbs->create_srq_ex = create_srq_ex;
	verbs->get_srq_num = get_srq_num;
	verbs->create_qp_ex = create_qp_ex;
	verbs->open_qp = open_qp;
	vb_flow_install(verbs);
	vb_rwq_install(verbs);
}
