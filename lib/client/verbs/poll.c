/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling and arming a CQ, in the classic way and the extended one. */
#include "client/base/convention.h"
#include "client/verbs/cq.h"
#include "client/verbs/qp.h"
#include "client/verbs/srq.h"
#include "client/verbs/yield.h"

#define QPN_BITS 24

/* Returns false for a completion that no request is waiting for. */
static inline bool
retire(struct vb_context *ctx, const struct crag_cqe *cqe, uint64_t *wr_id)
{
	if (cqe->flags & CRAG_CQE_SRQ) {
		struct vb_object *srq = vb_table_find(&ctx->srqs, cqe->queue);

		return srq &&
		       vb_srq_retire(vb_container(srq, struct vb_srq, object), cqe->tag, wr_id);
	}

	struct vb_object *object = vb_table_find(&ctx->qps, cqe->queue);

	if (!object)
		return false;

	struct vb_qp *qp = vb_container(object, struct vb_qp, object);

	*wr_id = vb_wq_retire(cqe->flags & CRAG_CQE_RECV ? &qp->rq : &qp->sq, cqe->tag);
	return true;
}

/* Returns the entry that filled `wc`, which stays valid until vb_cq_publish, or NULL. */
static inline const struct crag_cqe *
take(struct vb_cq *cq, struct ibv_wc *wc)
{
	const struct crag_cqe *cqe;
	uint64_t wr_id;

	do {
		cqe = vb_cq_entry(cq, cq->consumed);
		if (!cqe)
			return NULL;
		cq->consumed++;
	} while (!retire(cq->ctx, cqe, &wr_id));

	*wc = (struct ibv_wc){.wr_id = wr_id,
			      .status = cqe->status,
			      .opcode = cqe->opcode,
			      .byte_len = cqe->byte_len,
			      .imm_data = cqe->imm,
			      .qp_num = cqe->qp_num,
			      .src_qp = cqe->src_qp & ((1u << QPN_BITS) - 1),
			      .wc_flags = cqe->wc_flags,
			      .sl = cqe->src_qp >> QPN_BITS};
	return cqe;
}

static bool
retire_oldest(struct vb_wq *wq, uint64_t *wr_id)
{
	if (wq->srq)
		return vb_srq_retire_any(wq->srq, wr_id);

	uint32_t tail = vb_wq_tail(wq);

	if (atomic_load_explicit(&wq->head, memory_order_acquire) == tail)
		return false;
	*wr_id = vb_wq_retire(wq, tail);
	return true;
}

/* Completes requests in the place of a daemon that has gone. */
static __attribute__((noinline, cold)) int
flush(struct vb_cq *cq, int count, struct ibv_wc *wc)
{
	struct vb_wq *first = cq->flushing ?: LIST_FIRST(&cq->queues), *wq = first;
	uint64_t wr_id;
	int n = 0;

	/* The engine may have added an entry between the last look and its end. */
	if (!first || vb_cq_entry(cq, cq->consumed))
		return 0;
	do {
		while (n < count && retire_oldest(wq, &wr_id))
			wc[n++] =
				(struct ibv_wc){.wr_id = wr_id,
						.status = IBV_WC_WR_FLUSH_ERR,
						.opcode = wq->receives ? IBV_WC_RECV : IBV_WC_SEND,
						.qp_num = wq->qp_num};
	} while (n < count && (wq = LIST_NEXT(wq, link) ?: LIST_FIRST(&cq->queues)) != first);
	cq->flushing = wq;
	return n;
}

/* With `stamp`, the times of the last completion go to the CQ's current entry. */
static inline __attribute__((always_inline)) int
collect(struct vb_cq *cq, int count, struct ibv_wc *wc, bool stamp)
{
	const struct crag_cqe *cqe;
	int n = 0;

	vb_lock(&cq->lock);

	uint64_t before = cq->consumed;

	for (; n < count && (cqe = take(cq, &wc[n])); n++) {
		if (stamp) {
			cq->device_ns = ((const struct crag_cqe_timed *)cqe)->device_ns;
			cq->wall_ns = ((const struct crag_cqe_timed *)cqe)->wall_ns;
		}
	}
	if (cq->consumed != before)
		vb_cq_publish(cq);
	if (n < count && vb_daemon_gone(cq->ctx))
		n += flush(cq, count - n, wc + n);
	vb_unlock(&cq->lock);
	return n;
}

int
vb_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int n = collect(vb_cq(cq), count, wc, false);

	vb_after_poll(vb_cq(cq), n);
	return n;
}

int
vb_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct crag_cq_shared *shared = vb_cq(cq)->shared;

	atomic_store_explicit(&shared->armed_at, shared->consumed, memory_order_relaxed);
	atomic_fetch_or(&shared->arm, solicited_only ? CRAG_ARM_SOLICITED : CRAG_ARM_ANY);
	/* Pairs with the engine's fence: either it sees the bit, or the next poll sees its entry.
	 */
	atomic_thread_fence(memory_order_seq_cst);
	return 0;
}

static struct vb_cq *
from_ex(struct ibv_cq_ex *ex)
{
	return (struct vb_cq *)ex;
}

static int
next_poll(struct ibv_cq_ex *ex)
{
	struct vb_cq *cq = from_ex(ex);

	if (!collect(cq, 1, &cq->current, cq->timed))
		return ENOENT;
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	return 0;
}

static void
end_poll(struct ibv_cq_ex *ex)
{
	vb_unlock(&from_ex(ex)->batch_lock);
}

static int
start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	if (attr && attr->comp_mask)
		return vb_as_errno(-EINVAL);
	vb_lock(&from_ex(ex)->batch_lock);

	int empty = next_poll(ex);

	if (empty)
		end_poll(ex);
	vb_after_poll(from_ex(ex), !empty);
	return empty;
}

#define READER(type, name, field)                                                                  \
	static type name(struct ibv_cq_ex *ex)                                                     \
	{                                                                                          \
		return from_ex(ex)->field;                                                         \
	}

READER(enum ibv_wc_opcode, read_opcode, current.opcode)
READER(uint32_t, read_vendor_err, current.vendor_err)
READER(uint32_t, read_byte_len, current.byte_len)
READER(__be32, read_imm_data, current.imm_data)
READER(uint32_t, read_qp_num, current.qp_num)
READER(uint32_t, read_src_qp, current.src_qp)
READER(unsigned int, read_wc_flags, current.wc_flags)
READER(uint32_t, read_slid, current.slid)
READER(uint8_t, read_sl, current.sl)
READER(uint8_t, read_dlid_path_bits, current.dlid_path_bits)
READER(uint64_t, read_device_ns, device_ns)
READER(uint64_t, read_wall_ns, wall_ns)

void
vb_poll_install(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
	ex->read_completion_ts = read_device_ns;
	ex->read_completion_wallclock_ns = read_wall_ns;
}
