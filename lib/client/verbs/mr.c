/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/mr.h"

#include <stdlib.h>

#include "client/base/log.h"
#include "client/verbs/backing.h"
#include "client/verbs/domain.h"
#include "client/verbs/pages.h"

/* The caller holds the context's lock, for this and for `leave`. */
static void
enter(struct vb_context *ctx, struct vb_mr *mr)
{
	vb_pd_hold(mr->ibv.pd);
	if (mr->access & IBV_ACCESS_ON_DEMAND)
		LIST_INSERT_HEAD(&ctx->on_demand, mr, link);
	else if (!(mr->backing->request.flags & CRAG_MR_MAPPED))
		vb_keys_add(&ctx->keys, &mr->ibv, mr->iova);
}

/* The daemon has already stopped using the region. */
static void
leave(struct vb_context *ctx, struct vb_mr *mr)
{
	vb_pd_release(mr->ibv.pd);
	if (mr->access & IBV_ACCESS_ON_DEMAND)
		LIST_REMOVE(mr, link);
	vb_keys_remove(&ctx->keys, mr->ibv.lkey);
}

/* Makes `mr` the region that `wanted` describes. Its handle is 0 if it is a new one. */
static int
establish(struct vb_mr *mr, struct vb_mr wanted)
{
	struct vb_context *ctx = vb_context(wanted.ibv.context);
	bool fresh = !wanted.ibv.handle;

	wanted.access &= ~IBV_ACCESS_OPTIONAL_RANGE;
	if (wanted.access & IBV_ACCESS_ZERO_BASED)
		wanted.iova = 0;

	struct crag_mr_request request = {.addr = (uintptr_t)wanted.ibv.addr,
					  .length = wanted.ibv.length,
					  .iova = wanted.iova,
					  .pd = wanted.ibv.pd->handle,
					  .access = wanted.access,
					  .handle = wanted.ibv.handle};
	struct vb_backing *old = mr->backing;
	struct crag_key_reply reply;
	int err = vb_backing_register(ctx, fresh ? CRAG_OP_REG_MR : CRAG_OP_REREG_MR, &request,
				      &wanted.backing, &reply);

	if (err)
		return err;
	pthread_mutex_lock(&ctx->lock);
	if (fresh) {
		wanted.ibv.handle = reply.handle;
		wanted.ibv.lkey = wanted.ibv.rkey = reply.key;
	} else {
		leave(ctx, mr);
	}
	*mr = wanted;
	enter(ctx, mr);
	pthread_mutex_unlock(&ctx->lock);
	if (old)
		vb_backing_end(ctx, old);
	return 0;
}

int
vb_mr_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access,
	       struct ibv_mr **made)
{
	struct vb_mr wanted = {
		.ibv = {.context = pd->context, .pd = pd, .addr = addr, .length = length},
		.iova = iova,
		.access = access,
	};
	struct vb_mr *mr = calloc(1, sizeof(*mr));
	int err = mr ? establish(mr, wanted) : -ENOMEM;

	if (err)
		free(mr);
	else
		*made = &mr->ibv;
	return err;
}

int
vb_mr_reregister(struct ibv_mr *ibv, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 unsigned int access)
{
	struct vb_mr *mr = (struct vb_mr *)ibv;
	struct vb_mr wanted = {.ibv = *ibv, .iova = mr->iova, .access = mr->access};

	if (!flags || flags & ~IBV_REREG_MR_FLAGS_SUPPORTED)
		return vb_refuse(-EINVAL,
				 "the flags %#x of ibv_rereg_mr are not valid: pass one or more of "
				 "IBV_REREG_MR_CHANGE_*",
				 flags);
	if (flags & IBV_REREG_MR_CHANGE_PD) {
		if (!pd || vb_check_owner(vb_context(ibv->context), pd->context, "PD"))
			return -EINVAL;
		wanted.ibv.pd = pd;
	}
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		if (!addr || !length)
			return vb_refuse(
				-EINVAL,
				"IBV_REREG_MR_CHANGE_TRANSLATION needs an address and a length");
		wanted.ibv.addr = addr;
		wanted.ibv.length = length;
		wanted.iova = (uintptr_t)addr;
	}
	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		wanted.access = access;
	return establish(mr, wanted);
}

int
vb_mr_deregister(struct ibv_mr *mr)
{
	struct vb_context *ctx = vb_context(mr->context);

	pthread_mutex_lock(&ctx->lock);

	int err = vb_destroy(ctx, CRAG_KIND_MR, mr->handle);

	if (!err)
		leave(ctx, (struct vb_mr *)mr);
	pthread_mutex_unlock(&ctx->lock);
	if (err)
		return err;
	vb_backing_end(ctx, ((struct vb_mr *)mr)->backing);
	free(mr);
	return 0;
}

static int
locate(struct vb_context *ctx, struct ibv_pd *pd, const struct ibv_sge *sge, bool write,
       uint64_t *addr)
{
	struct vb_mr *mr;

	LIST_FOREACH(mr, &ctx->on_demand, link)
		if (mr->ibv.lkey == sge->lkey)
			break;
	if (!mr)
		return vb_refuse(-EFAULT,
				 "key %#x is not that of an on-demand region: register the region "
				 "with IBV_ACCESS_ON_DEMAND",
				 sge->lkey);
	if (mr->ibv.pd->handle != pd->handle || (write && !(mr->access & IBV_ACCESS_LOCAL_WRITE)))
		return vb_refuse(
			-EPERM,
			"region %#x belongs to another PD or is not writable: pass its own PD, and "
			"prefetch for writing only with IBV_ACCESS_LOCAL_WRITE",
			sge->lkey);

	uint64_t offset = sge->addr - mr->iova;

	if (offset > mr->ibv.length || sge->length > mr->ibv.length - offset)
		return vb_refuse(-EFAULT,
				 "the range to prefetch lies outside region %#x: correct its "
				 "address or length",
				 sge->lkey);
	*addr = (uintptr_t)mr->ibv.addr + offset;
	return 0;
}

int
vb_mr_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
	     const struct ibv_sge *list, uint32_t count)
{
	struct vb_context *ctx = vb_context(pd->context);
	bool write = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	bool fault = write || advice == IBV_ADVISE_MR_ADVICE_PREFETCH;

	if (!fault && advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return -EOPNOTSUPP;
	if (flags & ~IBV_ADVISE_MR_FLAG_FLUSH)
		return -EINVAL;
	for (uint32_t i = 0; i < count; i++) {
		uint64_t addr;

		pthread_mutex_lock(&ctx->lock);

		int err = locate(ctx, pd, &list[i], write, &addr);

		pthread_mutex_unlock(&ctx->lock);
		if (err)
			return err;
		/* Without FLUSH a prefetch is a hint, whose failure is not reported. */
		if (fault && vb_pages_populate(addr, list[i].length, write) && flags)
			return -EFAULT;
	}
	return 0;
}

int
vb_mw_alloc(struct ibv_pd *pd, enum ibv_mw_type type, uint32_t max_pieces, struct ibv_mw **made)
{
	struct crag_mw_request request = {.pd = pd->handle, .type = type, .max_pieces = max_pieces};
	struct crag_key_reply reply;
	struct crag_call call = {.op = CRAG_OP_ALLOC_MW, VB_REQUEST(request), VB_REPLY(reply)};
	struct ibv_mw *mw = malloc(sizeof(*mw));
	int err = mw ? vb_call(vb_context(pd->context), &call) : -ENOMEM;

	if (err) {
		free(mw);
		return err;
	}
	*mw = (struct ibv_mw){.context = pd->context,
			      .pd = vb_pd_hold(pd),
			      .rkey = reply.key,
			      .handle = reply.handle,
			      .type = type};
	*made = mw;
	return 0;
}

int
vb_mw_free(struct ibv_mw *mw)
{
	int err = vb_destroy(vb_context(mw->context), CRAG_KIND_MW, mw->handle);

	if (!err) {
		vb_relay_drain(vb_context(mw->context));
		vb_pd_release(mw->pd);
		free(mw);
	}
	return err;
}
