/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ibv_wr_* calls. They build requests in place, under the send queue's lock. The first error
 * turns the rest of a batch into no-ops, and ibv_wr_complete reports it and posts nothing.
 */
#include "client/base/convention.h"
#include "client/verbs/send.h"

/* Lies in the unused part of a bind's slot, for the case that the batch is discarded. */
struct vb_undo {
	struct vb_undo *earlier;
	struct ibv_mw *mw;
	uint32_t rkey;
};

static inline struct vb_qp *
from_ex(struct ibv_qp_ex *ex)
{
	return (struct vb_qp *)ex;
}

static inline void
note(struct vb_qp *qp, int err)
{
	if (err && !qp->batch.err) {
		qp->batch.err = err;
		qp->batch.wqe = NULL;
	}
}

static inline void
finish_request(struct vb_qp *qp)
{
	if (qp->batch.needs_address)
		note(qp, -EINVAL);
}

/* Returns NULL once the batch has failed. */
static inline struct crag_send_wqe *
begin(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, uint32_t imm, uint32_t rkey, uint64_t addr)
{
	struct vb_qp *qp = from_ex(ex);
	struct vb_batch *batch = &qp->batch;

	finish_request(qp);
	if (batch->err)
		return NULL;
	note(qp, vb_send_begin(qp, batch->head++, ex->wr_id, opcode, ex->wr_flags, &batch->wqe));
	if (batch->err)
		return NULL;
	batch->needs_address = qp->ibv.qp_type == IBV_QPT_UD;
	batch->wqe->imm = imm;
	vb_send_set_remote(batch->wqe, addr, rkey);
	return batch->wqe;
}

/* Returns the request being built if `allowed`; otherwise fails the batch. */
static inline struct crag_send_wqe *
current(struct vb_qp *qp, bool allowed)
{
	if (!qp->batch.wqe || !allowed)
		note(qp, -EINVAL);
	return qp->batch.wqe;
}

/* The same for a request that is one of `opcodes` and has no data yet. */
static inline struct crag_send_wqe *
awaiting_data(struct vb_qp *qp, uint32_t opcodes)
{
	const struct crag_send_wqe *wqe = qp->batch.wqe;

	return current(qp, wqe && vb_send_is(wqe, opcodes) && !wqe->num_sge &&
				   !(wqe->flags & IBV_SEND_INLINE));
}

static void
wr_send(struct ibv_qp_ex *ex)
{
	begin(ex, IBV_WR_SEND, 0, 0, 0);
}

static void
wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	begin(ex, IBV_WR_SEND_WITH_IMM, imm, 0, 0);
}

static void
wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	begin(ex, IBV_WR_SEND_WITH_INV, rkey, 0, 0);
}

static void
wr_send_tso(struct ibv_qp_ex *ex, void *header, uint16_t header_size, uint16_t mss)
{
	struct crag_send_wqe *wqe = begin(ex, IBV_WR_TSO, 0, 0, 0);

	if (wqe)
		note(from_ex(ex), vb_send_set_tso(from_ex(ex), wqe, header, header_size, mss));
}

static void
wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	begin(ex, IBV_WR_LOCAL_INV, rkey, 0, 0);
}

static void
wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	begin(ex, IBV_WR_RDMA_READ, 0, rkey, addr);
}

static void
wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	begin(ex, IBV_WR_RDMA_WRITE, 0, rkey, addr);
}

static void
wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, __be32 imm)
{
	begin(ex, IBV_WR_RDMA_WRITE_WITH_IMM, imm, rkey, addr);
}

static void
wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, uint64_t compare,
		  uint64_t swap)
{
	struct crag_send_wqe *wqe = begin(ex, IBV_WR_ATOMIC_CMP_AND_SWP, 0, rkey, addr);

	if (wqe)
		vb_send_set_atomic(wqe, compare, swap);
}

static void
wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, uint64_t add)
{
	struct crag_send_wqe *wqe = begin(ex, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, rkey, addr);

	if (wqe)
		vb_send_set_atomic(wqe, add, 0);
}

static void
wr_atomic_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr, const void *bytes)
{
	struct crag_send_wqe *wqe = begin(ex, IBV_WR_ATOMIC_WRITE, 0, rkey, addr);

	if (wqe)
		vb_send_append(wqe, bytes, VB_ATOMIC_SIZE, VB_ATOMIC_SIZE);
}

static void
wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
	   const struct ibv_mw_bind_info *info)
{
	struct vb_qp *qp = from_ex(ex);
	struct crag_send_wqe *wqe = begin(ex, IBV_WR_BIND_MW, 0, 0, 0);

	if (wqe)
		note(qp, vb_send_set_bind(qp, wqe, mw, IBV_MW_TYPE_2, rkey, info));
	if (!wqe || qp->batch.err)
		return;

	struct vb_undo *undo = (struct vb_undo *)(vb_send_body(wqe) + sizeof(struct crag_wqe_bind));

	*undo = (struct vb_undo){qp->batch.last_bind, mw, wqe->imm};
	qp->batch.last_bind = undo;
}

static void
wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct vb_qp *qp = from_ex(ex);
	struct crag_send_wqe *wqe = current(qp, qp->ibv.qp_type == IBV_QPT_UD);

	qp->batch.needs_address = false;
	if (wqe)
		note(qp, vb_send_set_ud(qp, wqe, ah, qpn, qkey));
}

static void
wr_set_xrc_srqn(struct ibv_qp_ex *ex, uint32_t srqn)
{
	struct crag_send_wqe *wqe = current(from_ex(ex), ex->qp_base.qp_type == IBV_QPT_XRC_SEND);

	if (wqe)
		wqe->remote.srqn = srqn;
}

static inline void
wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_data_buf *list)
{
	struct vb_qp *qp = from_ex(ex);
	struct crag_send_wqe *wqe = awaiting_data(qp, VB_OPS_GATHER);

	for (size_t i = 0; wqe && i < count; i++)
		note(qp, vb_send_append(wqe, list[i].addr, list[i].length, qp->max_inline));
}

static void
wr_set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){addr, length});
}

static inline void
wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
	struct vb_qp *qp = from_ex(ex);
	struct crag_send_wqe *wqe =
		awaiting_data(qp, VB_OPS_GATHER | VB_OP(TSO) | VB_OP(RDMA_READ) | VB_OPS_ATOMIC);

	if (wqe)
		note(qp, vb_send_set_list(qp, wqe, list, count));
}

static void
wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){addr, length, lkey});
}

static void
wr_start(struct ibv_qp_ex *ex)
{
	struct vb_qp *qp = from_ex(ex);

	vb_lock(&qp->sq.lock);
	qp->batch = (struct vb_batch){.head = vb_wq_head(&qp->sq), .err = vb_send_check_state(qp)};
}

static void
undo_binds(const struct vb_qp *qp)
{
	for (const struct vb_undo *undo = qp->batch.last_bind; undo; undo = undo->earlier)
		undo->mw->rkey = undo->rkey;
}

static void
wr_abort(struct ibv_qp_ex *ex)
{
	undo_binds(from_ex(ex));
	vb_unlock(&from_ex(ex)->sq.lock);
}

static int
wr_complete(struct ibv_qp_ex *ex)
{
	struct vb_qp *qp = from_ex(ex);

	finish_request(qp);

	int err = qp->batch.err;

	if (err)
		undo_binds(qp);
	else
		vb_send_publish(qp, qp->batch.head);
	vb_unlock(&qp->sq.lock);
	return vb_as_errno(err);
}

void
vb_wr_install(struct ibv_qp_ex *ex)
{
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_send_tso = wr_send_tso;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_atomic_write = wr_atomic_write;
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_xrc_srqn = wr_set_xrc_srqn;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
}
