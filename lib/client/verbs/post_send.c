/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_post_send, and ibv_bind_mw, which posts a request of its own. */
#include "client/base/convention.h"
#include "client/verbs/send.h"

static inline int
gather_inline(struct crag_send_wqe *wqe, const struct ibv_send_wr *wr, uint32_t limit)
{
	int err = 0;

	for (int i = 0; !err && i < wr->num_sge; i++)
		err = vb_send_append(wqe, (const void *)(uintptr_t)wr->sg_list[i].addr,
				     wr->sg_list[i].length, limit);
	return err;
}

static inline int
set_target(const struct vb_qp *qp, struct crag_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	wqe->imm = wr->imm_data;
	if (qp->ibv.qp_type == IBV_QPT_UD)
		return vb_send_set_ud(qp, wqe, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
				      wr->wr.ud.remote_qkey);
	if (qp->ibv.qp_type == IBV_QPT_XRC_SEND)
		wqe->remote.srqn = wr->qp_type.xrc.remote_srqn;
	if (wr->opcode == IBV_WR_TSO)
		return vb_send_set_tso(qp, wqe, wr->tso.hdr, wr->tso.hdr_sz, wr->tso.mss);
	if (wr->opcode == IBV_WR_BIND_MW)
		return vb_send_set_bind(qp, wqe, wr->bind_mw.mw, IBV_MW_TYPE_2, wr->bind_mw.rkey,
					&wr->bind_mw.bind_info);
	if (vb_send_is(wqe, VB_OPS_ATOMIC)) {
		vb_send_set_remote(wqe, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
		vb_send_set_atomic(wqe, wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	} else {
		vb_send_set_remote(wqe, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	}
	return 0;
}

static inline int
set_data(const struct vb_qp *qp, struct crag_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	if (vb_send_is(wqe, VB_OPS_KEY))
		return 0;
	if ((uint32_t)wr->num_sge > qp->sq.max_sge)
		return -EINVAL;
	if (wr->opcode == IBV_WR_ATOMIC_WRITE)
		return gather_inline(wqe, wr, VB_ATOMIC_SIZE) ||
				       wqe->inline_length != VB_ATOMIC_SIZE
			       ? -EINVAL
			       : 0;
	if (wr->send_flags & IBV_SEND_INLINE && vb_send_is(wqe, VB_OPS_GATHER))
		return gather_inline(wqe, wr, qp->max_inline);
	return vb_send_set_list(qp, wqe, wr->sg_list, wr->num_sge);
}

static int
write_request(struct vb_qp *qp, uint32_t position, const struct ibv_send_wr *wr)
{
	struct crag_send_wqe *wqe;
	int err = vb_send_begin(qp, position, wr->wr_id, wr->opcode, wr->send_flags, &wqe);

	return err ?: set_target(qp, wqe, wr) ?: set_data(qp, wqe, wr);
}

/*
 * The tuned twin of write_request, for the usual request of a connected QP: a SEND or a WRITE of
 * one piece. Writes them while there is room, moves `head` on, and returns the first that is left.
 */
static inline struct ibv_send_wr *
write_usual(struct vb_qp *qp, uint32_t *head, struct ibv_send_wr *wr)
{
	const struct vb_ring ring = qp->sq.ring;
	const uint32_t end = vb_wq_tail(&qp->sq) + qp->sq.depth, room = qp->room;
	const uint8_t forced = qp->forced_flags;
	uint64_t *wr_ids = qp->sq.wr_ids;
	uint32_t position = *head;

	if ((qp->ibv.qp_type != IBV_QPT_RC && qp->ibv.qp_type != IBV_QPT_UC) || !qp->sq.max_sge)
		return wr;
	for (; wr && position != end; wr = wr->next, position++) {
		uint32_t opcode = wr->opcode, flags = wr->send_flags;

		if (opcode >= 32 || !(qp->opcodes & VB_OPS_GATHER & 1u << opcode) ||
		    wr->num_sge != 1 || flags & IBV_SEND_INLINE)
			break;

		struct crag_send_wqe *wqe = vb_ring_slot(&ring, position);
		const struct ibv_sge *piece = wr->sg_list;

		wqe->opcode = opcode;
		wqe->flags = (flags & VB_SEND_FLAGS) | forced;
		wqe->num_sge = wqe->reserved = 0;
		wqe->inline_length = wqe->remote.srqn = 0;
		wqe->imm = wr->imm_data;
		vb_send_set_remote(wqe, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
		wr_ids[position & ring.mask] = wr->wr_id;
		if (piece->length <= room && vb_keys_may_have(qp->keys, piece->lkey) &&
		    vb_send_try_inline(qp, wqe, piece, 1))
			continue;
		wqe->num_sge = 1;
		*(struct ibv_sge *)vb_send_body(wqe) = *piece;
	}
	*head = position;
	return wr;
}

int
vb_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct vb_qp *qp = vb_qp(ibv);

	vb_lock(&qp->sq.lock);

	uint32_t head = vb_wq_head(&qp->sq);
	int err = vb_send_check_state(qp);

	while (!err && (wr = write_usual(qp, &head, wr)) && !(err = write_request(qp, head, wr))) {
		head++;
		wr = wr->next;
	}
	vb_send_publish(qp, head);
	vb_unlock(&qp->sq.lock);
	if (err)
		*bad = wr;
	return vb_as_errno(err);
}

int
vb_bind_mw(struct ibv_qp *ibv, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct vb_qp *qp = vb_qp(ibv);
	struct crag_send_wqe *wqe;

	/* This verb is reached through the window, so the QP may be another device's. */
	if (ibv->context != mw->context)
		return vb_as_errno(-EINVAL);
	vb_lock(&qp->sq.lock);

	uint32_t head = vb_wq_head(&qp->sq);
	uint32_t rkey = ibv_inc_rkey(mw->rkey);
	int err = vb_send_check_state(qp);

	if (!err)
		err = vb_send_begin(qp, head, bind->wr_id, IBV_WR_BIND_MW, bind->send_flags, &wqe);
	if (!err)
		err = vb_send_set_bind(qp, wqe, mw, IBV_MW_TYPE_1, rkey, &bind->bind_info);
	if (!err)
		vb_send_publish(qp, head + 1);
	vb_unlock(&qp->sq.lock);
	return vb_as_errno(err);
}
