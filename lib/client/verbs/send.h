/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The steps of writing a send request, which ibv_post_send and the ibv_wr_* calls share. The caller
 * holds the send queue's lock. The engine sees nothing of a request before vb_send_publish.
 */
#pragma once

#include "client/verbs/ah.h"
#include "client/verbs/qp.h"

#define VB_OP(name) (1u << IBV_WR_##name)
#define VB_OPS_WRITE (VB_OP(RDMA_WRITE) | VB_OP(RDMA_WRITE_WITH_IMM))
#define VB_OPS_ATOMIC (VB_OP(ATOMIC_CMP_AND_SWP) | VB_OP(ATOMIC_FETCH_AND_ADD))
#define VB_OPS_KEY (VB_OP(BIND_MW) | VB_OP(LOCAL_INV))
/* Those whose scatter list names the bytes to send. */
#define VB_OPS_GATHER (VB_OP(SEND) | VB_OP(SEND_WITH_IMM) | VB_OP(SEND_WITH_INV) | VB_OPS_WRITE)
/* Those that may change the bytes or the keys of the requests behind them. */
#define VB_OPS_BARRIER (VB_OP(RDMA_READ) | VB_OPS_ATOMIC | VB_OPS_KEY)

#define VB_SEND_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_IP_CSUM)
#define VB_ATOMIC_SIZE 8

static_assert(sizeof(struct crag_sge) == sizeof(struct ibv_sge), "lists are copied as they are");

static inline bool
vb_send_is(const struct crag_send_wqe *wqe, uint32_t opcodes)
{
	return opcodes >> wqe->opcode & 1;
}

static inline char *
vb_send_body(struct crag_send_wqe *wqe)
{
	return (char *)(wqe + 1);
}

static inline int
vb_send_check_state(const struct vb_qp *qp)
{
	return vb_qp_state(qp) < IBV_QPS_RTS ? -EINVAL : 0;
}

/* Starts a request that has no data and no address yet. */
static inline int
vb_send_begin(struct vb_qp *qp, uint32_t position, uint64_t wr_id, uint32_t opcode, uint32_t flags,
	      struct crag_send_wqe **begun)
{
	if (opcode >= 32 || !(qp->opcodes >> opcode & 1))
		return -EINVAL;
	if (vb_wq_full(&qp->sq, position))
		return -ENOMEM;

	struct crag_send_wqe *wqe = vb_ring_slot(&qp->sq.ring, position);

	memset(&wqe->opcode, 0, sizeof(*wqe) - offsetof(struct crag_send_wqe, opcode));
	wqe->opcode = opcode;
	wqe->flags = (flags & VB_SEND_FLAGS) | qp->forced_flags;
	qp->sq.wr_ids[position & qp->sq.ring.mask] = wr_id;
	if (VB_OPS_BARRIER >> opcode & 1)
		qp->inline_after = position + 1;
	*begun = wqe;
	return 0;
}

static inline void
vb_send_set_remote(struct crag_send_wqe *wqe, uint64_t addr, uint32_t rkey)
{
	wqe->remote.addr = addr;
	wqe->remote.rkey = rkey;
}

static inline void
vb_send_set_atomic(struct crag_send_wqe *wqe, uint64_t compare_add, uint64_t swap)
{
	*(struct crag_wqe_atomic *)vb_send_body(wqe) = (struct crag_wqe_atomic){compare_add, swap};
}

static inline int
vb_send_set_ud(const struct vb_qp *qp, struct crag_send_wqe *wqe, const struct ibv_ah *ah,
	       uint32_t qpn, uint32_t qkey)
{
	if (!ah || ah->context != qp->ibv.context)
		return -EINVAL;
	wqe->ud.ah = ((const struct vb_ah *)ah)->number;
	wqe->ud.qpn = qpn;
	wqe->ud.qkey = qkey;
	return 0;
}

static inline int
vb_send_set_tso(const struct vb_qp *qp, struct crag_send_wqe *wqe, const void *header,
		uint16_t length, uint16_t mss)
{
	if (!length || length > qp->raw.max_tso_header || !mss)
		return -EINVAL;
	wqe->tso.mss = mss;
	wqe->tso.header_length = length;
	memcpy(vb_send_body(wqe) + qp->room - length, header, length);
	return 0;
}

/* `type` is the type of window that the verb in use can bind. The window takes its new key now. */
static inline int
vb_send_set_bind(const struct vb_qp *qp, struct crag_send_wqe *wqe, struct ibv_mw *mw,
		 enum ibv_mw_type type, uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	if (!mw || mw->type != type || mw->context != qp->ibv.context ||
	    info->mw_access_flags > UINT16_MAX ||
	    (info->mr ? info->mr->context != qp->ibv.context : info->length != 0))
		return -EINVAL;
	wqe->imm = mw->rkey;
	vb_send_set_remote(wqe, info->addr, rkey);
	*(struct crag_wqe_bind *)vb_send_body(wqe) =
		(struct crag_wqe_bind){.length = info->length,
				       .lkey = info->mr ? info->mr->lkey : 0,
				       .access = info->mw_access_flags,
				       .type = type};
	/* A bind can change only the low byte. The rest names the window. */
	mw->rkey = (mw->rkey & ~0xffu) | (rkey & 0xff);
	return 0;
}

/* Adds bytes to the request's inline data, which may grow to `limit`. */
static inline int
vb_send_append(struct crag_send_wqe *wqe, const void *bytes, size_t length, uint32_t limit)
{
	if (length > limit - wqe->inline_length)
		return -EINVAL;
	if (length)
		memcpy(vb_send_body(wqe) + wqe->inline_length, bytes, length);
	wqe->inline_length += length;
	wqe->flags |= IBV_SEND_INLINE;
	return 0;
}

/* Copies a small message into its request, if that gives what the engine would have read. */
static inline bool
vb_send_try_inline(const struct vb_qp *qp, struct crag_send_wqe *wqe, const struct ibv_sge *list,
		   size_t count)
{
	bool behind_barrier = qp->inline_after - vb_wq_tail(&qp->sq) - 1 < qp->sq.depth;
	uint32_t length = 0;

	if (!vb_send_is(wqe, VB_OPS_GATHER) || wqe->flags & IBV_SEND_FENCE || behind_barrier)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (list[i].length > qp->room - length)
			return false;

		const void *bytes = vb_keys_translate(qp->keys, qp->pd, &list[i]);

		if (!bytes)
			return false;
		memcpy(vb_send_body(wqe) + length, bytes, list[i].length);
		length += list[i].length;
	}
	wqe->inline_length = length;
	wqe->flags |= IBV_SEND_INLINE;
	return true;
}

static inline int
vb_send_set_list(const struct vb_qp *qp, struct crag_send_wqe *wqe, const struct ibv_sge *list,
		 size_t count)
{
	size_t offset = vb_send_is(wqe, VB_OPS_ATOMIC) ? sizeof(struct crag_wqe_atomic) : 0;
	struct ibv_sge *to = (struct ibv_sge *)(vb_send_body(wqe) + offset);

	if (count > qp->sq.max_sge || offset + count * sizeof(*list) > qp->room)
		return -EINVAL;
	if (vb_send_try_inline(qp, wqe, list, count))
		return 0;
	for (size_t i = 0; i < count; i++)
		to[i] = list[i];
	wqe->num_sge = count;
	return 0;
}

/* Hands the requests from the queue's head up to `head` to the engine. */
static inline void
vb_send_publish(struct vb_qp *qp, uint32_t head)
{
	uint32_t position = vb_wq_head(&qp->sq);

	if (position == head)
		return;
	vb_wq_advance(&qp->sq, head);
	for (const struct vb_ring ring = qp->sq.ring; position != head; position++) {
		struct crag_send_wqe *wqe = vb_ring_slot(&ring, position);

		atomic_store_explicit(&wqe->seq, position + 1, memory_order_release);
	}
	atomic_thread_fence(memory_order_seq_cst);
	vb_qp_ring(qp);
}
