/* SPDX-License-Identifier: BSD-3-Clause */
/* The exported verbs that work only on other devices. */
#include "client/verbs/dispatch.h"

static void *
no_object(void)
{
	errno = EOPNOTSUPP;
	return NULL;
}

struct ibv_mr *
ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
		  int access)
{
	VB_DISPATCH(pd->context, ibv_reg_dmabuf_mr, pd, offset, length, iova, fd, access);
	return no_object();
}

struct ibv_pd *
ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
	VB_DISPATCH(context, ibv_import_pd, context, pd_handle);
	return no_object();
}

struct ibv_mr *
ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
	VB_DISPATCH(pd->context, ibv_import_mr, pd, mr_handle);
	return no_object();
}

struct ibv_dm *
ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
	VB_DISPATCH(context, ibv_import_dm, context, dm_handle);
	return no_object();
}

void
ibv_unimport_pd(struct ibv_pd *pd)
{
	VB_DISPATCH(pd->context, ibv_unimport_pd, pd);
}

void
ibv_unimport_mr(struct ibv_mr *mr)
{
	VB_DISPATCH(mr->context, ibv_unimport_mr, mr);
}

void
ibv_unimport_dm(struct ibv_dm *dm)
{
	VB_DISPATCH(dm->context, ibv_unimport_dm, dm);
}

int
ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	VB_DISPATCH(qp->context, ibv_set_ece, qp, ece);
	return vb_as_errno(-EOPNOTSUPP);
}

int
ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	VB_DISPATCH(qp->context, ibv_query_ece, qp, ece);
	return vb_as_errno(-EOPNOTSUPP);
}

int
ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
			    uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	VB_DISPATCH(context, ibv_resolve_eth_l2_from_gid, context, attr, eth_mac, vid);
	return vb_as_errno(-EOPNOTSUPP);
}
