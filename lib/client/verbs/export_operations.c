/* SPDX-License-Identifier: BSD-3-Clause */
/* The work requests of <infiniband/cragdv.h>, and the calls that prepare QPs and keys for them. */
#include <infiniband/cragdv.h>

#include "abi/extensions.h"
#include "client/base/convention.h"
#include "client/base/log.h"
#include "client/verbs/device.h"
#include "client/verbs/mr.h"
#include "client/verbs/query.h"
#include "client/verbs/send.h"

#define FAST_REG_ACCESS                                                                            \
	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static int
check_device(struct ibv_context *context)
{
	return vb_device_is_ours(context->device) ? 0 : -EOPNOTSUPP;
}

static int
enable(struct ibv_qp *qp, uint64_t capabilities)
{
	struct crag_extend_request request = {qp->handle, CRAG_EXTENSION_MASKED_ATOMICS};
	struct crag_call call = {.op = CRAG_OP_EXTEND_QP, VB_REQUEST(request)};

	if (capabilities != CRAGDV_CAP_MASKED_ATOMICS)
		return vb_refuse(-EOPNOTSUPP, "these capabilities cannot be enabled on a QP: pass "
					      "CRAGDV_CAP_MASKED_ATOMICS");
	return check_device(qp->context) ?: vb_call(vb_context(qp->context), &call);
}

int
cragdv_enable_qp(struct ibv_qp *qp, uint64_t capabilities)
{
	return vb_as_errno(enable(qp, capabilities));
}

static bool
has_masked_atomics(struct ibv_qp *qp)
{
	return vb_qp(qp)->shared->extensions & CRAG_EXTENSION_MASKED_ATOMICS;
}

int
cragdv_query_qp(struct ibv_qp *qp, struct cragdv_qp_attr *attr, size_t size)
{
	if (!vb_device_is_ours(qp->context->device))
		return vb_as_errno(-EOPNOTSUPP);
	if (size < offsetof(struct cragdv_qp_attr, enabled) + sizeof(attr->enabled))
		return vb_as_errno(vb_refuse(
			-EINVAL,
			"the size argument is too small: pass the sizeof of the structure"));

	struct cragdv_qp_attr known = {.enabled = has_masked_atomics(qp) ? CRAGDV_CAP_MASKED_ATOMICS
									 : 0};

	vb_copy_out(attr, size, &known, sizeof(known));
	return 0;
}

/* Starts a request, which `commit` posts. The send queue stays locked unless this fails. */
static int
begin(struct vb_qp *qp, uint64_t wr_id, enum ibv_wr_opcode opcode, uint32_t flags,
      struct crag_send_wqe **wqe)
{
	vb_lock(&qp->sq.lock);

	int err = vb_send_check_state(qp)
			  ?: vb_send_begin(qp, vb_wq_head(&qp->sq), wr_id, opcode, flags, wqe);

	if (err)
		vb_unlock(&qp->sq.lock);
	return err;
}

static void
commit(struct vb_qp *qp)
{
	vb_send_publish(qp, vb_wq_head(&qp->sq) + 1);
	vb_unlock(&qp->sq.lock);
}

static int
check_masked_atomic(struct ibv_qp *qp, const struct cragdv_masked_atomic *wr)
{
	if (!vb_device_is_ours(qp->context->device) || wr->comp_mask ||
	    wr->opcode > CRAGDV_MASKED_FETCH_AND_ADD)
		return -EOPNOTSUPP;
	if (!has_masked_atomics(qp))
		return vb_refuse(-EOPNOTSUPP,
				 "masked atomics are off on QP %#x: connect it to a Crag host "
				 "through librdmacm, or call cragdv_enable_qp at both ends",
				 qp->qp_num);
	return wr->result.length == VB_ATOMIC_SIZE ? 0 : -EINVAL;
}

int
cragdv_post_masked_atomic(struct ibv_qp *qp, const struct cragdv_masked_atomic *wr)
{
	struct crag_wqe_masked body = {
		.result = {wr->result.addr, wr->result.length, wr->result.lkey}};
	struct crag_send_wqe *wqe;
	/* It takes its place among the other requests as any atomic does. */
	int err = check_masked_atomic(qp, wr)
			  ?: begin(vb_qp(qp), wr->wr_id, IBV_WR_ATOMIC_CMP_AND_SWP, wr->send_flags,
				   &wqe);

	if (err)
		return vb_as_errno(err);
	if (wr->opcode == CRAGDV_MASKED_CMP_AND_SWP) {
		wqe->opcode = CRAG_WR_MASKED_CMP_AND_SWP;
		body.operands = (struct crag_wqe_atomic){wr->cmp_swp.compare, wr->cmp_swp.swap};
		body.compare_mask = wr->cmp_swp.compare_mask;
		body.mask = wr->cmp_swp.swap_mask;
	} else {
		wqe->opcode = CRAG_WR_MASKED_FETCH_AND_ADD;
		body.operands.compare_add = wr->fetch_add.add;
		body.mask = wr->fetch_add.field_tops;
	}
	wqe->num_sge = 1;
	vb_send_set_remote(wqe, wr->remote_addr, wr->rkey);
	memcpy(vb_send_body(wqe), &body, sizeof(body));
	commit(vb_qp(qp));
	return 0;
}

static int
alloc_key(struct ibv_pd *pd, uint32_t max_pieces, struct ibv_mw **key)
{
	if (!max_pieces)
		return vb_refuse(-EINVAL,
				 "max_pieces of a fast registration key is 0: pass at least 1");
	return check_device(pd->context) ?: vb_mw_alloc(pd, IBV_MW_TYPE_2, max_pieces, key);
}

struct ibv_mw *
cragdv_alloc_fast_key(struct ibv_pd *pd, uint32_t max_pieces)
{
	return VB_AS_POINTER(struct ibv_mw, alloc_key, pd, max_pieces);
}

static int
check_fast_reg(struct ibv_qp *qp, const struct cragdv_fast_reg *wr)
{
	int err = wr->comp_mask ? -EOPNOTSUPP : check_device(qp->context);

	if (err)
		return err;
	if (!wr->key || wr->key->context != qp->context || wr->key->type != IBV_MW_TYPE_2)
		return vb_refuse(-EINVAL, "the key is not a fast registration key of this context: "
					  "get it from cragdv_alloc_fast_key, on the QP's PD");
	if (!wr->num_pieces || wr->num_pieces > vb_qp(qp)->sq.max_sge)
		return vb_refuse(-EINVAL,
				 "num_pieces is %u: give from 1 to the QP's max_send_sge, %u",
				 wr->num_pieces, vb_qp(qp)->sq.max_sge);
	if (wr->access & ~FAST_REG_ACCESS)
		return vb_refuse(-EINVAL, "a fast registration grants only remote access: give "
					  "only IBV_ACCESS_REMOTE_* flags");
	return 0;
}

int
cragdv_post_fast_reg(struct ibv_qp *qp, const struct cragdv_fast_reg *wr)
{
	struct crag_wqe_bind body = {.access = wr->access, .type = CRAG_BIND_LIST};
	struct crag_send_wqe *wqe;
	int err = check_fast_reg(qp, wr)
			  ?: begin(vb_qp(qp), wr->wr_id, IBV_WR_BIND_MW, wr->send_flags, &wqe);

	if (err)
		return vb_as_errno(err);
	wqe->imm = wr->key->rkey;
	wr->key->rkey = ibv_inc_rkey(wr->key->rkey);
	wqe->num_sge = wr->num_pieces;
	vb_send_set_remote(wqe, wr->iova, wr->key->rkey);
	memcpy(mempcpy(vb_send_body(wqe), &body, sizeof(body)), wr->pieces,
	       wr->num_pieces * sizeof(*wr->pieces));
	commit(vb_qp(qp));
	return 0;
}
