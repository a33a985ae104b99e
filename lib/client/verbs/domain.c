/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/domain.h"

#include <fcntl.h>
#include <stdlib.h>

#include "client/base/log.h"

struct ibv_pd *
vb_pd_hold(struct ibv_pd *pd)
{
	if (pd)
		vb_pd(pd)->users++;
	return pd;
}

void
vb_pd_release(struct ibv_pd *pd)
{
	if (pd)
		vb_pd(pd)->users--;
}

bool
vb_pd_single_threaded(struct ibv_pd *pd)
{
	return pd && vb_pd(pd)->td;
}

int
vb_pd_alloc(struct vb_context *ctx, struct ibv_pd **made)
{
	struct crag_handle_reply reply;
	struct crag_call call = {.op = CRAG_OP_ALLOC_PD, VB_REPLY(reply)};
	struct vb_pd *pd = calloc(1, sizeof(*pd));
	int err = pd ? vb_call(ctx, &call) : -ENOMEM;

	if (err) {
		free(pd);
		return err;
	}
	pd->ibv = (struct ibv_pd){.context = &ctx->verbs.context, .handle = reply.handle};
	*made = &pd->ibv;
	return 0;
}

/* The allocators are never called: queues lie in memory that the daemon provides. */
int
vb_pd_alloc_parent(struct vb_context *ctx, const struct ibv_parent_domain_init_attr *attr,
		   struct ibv_pd **made)
{
	if (!attr->pd || attr->comp_mask & ~(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
					     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return vb_refuse(-EINVAL, "a parent domain needs a PD and a known comp_mask");
	if (vb_check_owner(ctx, attr->pd->context, "PD") ||
	    (attr->td && vb_check_owner(ctx, attr->td->context, "thread domain")))
		return -EINVAL;

	struct vb_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return -ENOMEM;
	pd->ibv = *attr->pd;
	pd->base = vb_pd_hold(attr->pd);
	pd->td = (struct vb_td *)attr->td;
	if (pd->td)
		pd->td->users++;
	*made = &pd->ibv;
	return 0;
}

int
vb_pd_free(struct ibv_pd *ibv)
{
	struct vb_pd *pd = vb_pd(ibv);
	unsigned int users = pd->users;

	if (users)
		return vb_refuse(-EBUSY, "the PD is still used by %u object%s: destroy %s first",
				 users, users == 1 ? "" : "s", users == 1 ? "it" : "them");

	int err = pd->base ? 0 : vb_destroy(vb_context(ibv->context), CRAG_KIND_PD, ibv->handle);

	if (err)
		return err;
	vb_pd_release(pd->base);
	if (pd->td)
		pd->td->users--;
	free(pd);
	return 0;
}

int
vb_td_alloc(struct vb_context *ctx, const struct ibv_td_init_attr *attr, struct ibv_td **made)
{
	if (attr->comp_mask)
		return vb_refuse(-EINVAL, "a thread domain's comp_mask must be 0");

	struct vb_td *td = calloc(1, sizeof(*td));

	if (!td)
		return -ENOMEM;
	td->ibv.context = &ctx->verbs.context;
	*made = &td->ibv;
	return 0;
}

int
vb_td_free(struct ibv_td *td)
{
	if (((struct vb_td *)td)->users)
		return vb_refuse(-EBUSY,
				 "a parent domain still uses the thread domain: free it first");
	free(td);
	return 0;
}

int
vb_xrcd_open(struct vb_context *ctx, const struct ibv_xrcd_init_attr *attr, struct ibv_xrcd **made)
{
	if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
		return vb_refuse(-EINVAL, "an XRC domain's comp_mask must be IBV_XRCD_INIT_ATTR_FD "
					  "| IBV_XRCD_INIT_ATTR_OFLAGS");

	struct crag_xrcd_request request = {.oflags = attr->oflags & (O_CREAT | O_EXCL)};
	struct crag_handle_reply reply;
	struct crag_call call = {.op = CRAG_OP_OPEN_XRCD,
				 VB_REQUEST(request),
				 VB_REPLY(reply),
				 .request_fds = {.count = attr->fd != -1, .fd = {attr->fd}}};
	struct vb_xrcd *xrcd = malloc(sizeof(*xrcd));
	int err = xrcd ? vb_call(ctx, &call) : -ENOMEM;

	if (err) {
		free(xrcd);
		return err;
	}
	*xrcd = (struct vb_xrcd){.ibv.context = &ctx->verbs.context, .handle = reply.handle};
	*made = &xrcd->ibv;
	return 0;
}

int
vb_xrcd_close(struct ibv_xrcd *xrcd)
{
	int err = vb_destroy(vb_context(xrcd->context), CRAG_KIND_XRCD, vb_xrcd_handle(xrcd));

	if (!err)
		free(xrcd);
	return err;
}
