/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs. Any thread may call these. */
#pragma once

#include "client/verbs/raw.h"
#include "client/verbs/wq.h"

/* The requests between ibv_wr_start and ibv_wr_complete, which the engine cannot see yet. */
struct vb_batch {
	uint32_t head;
	struct crag_send_wqe
		*wqe; /* the one being built; NULL before the first and after an error */
	bool needs_address;
	struct vb_undo *last_bind;
	int err;
};

struct vb_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
	struct vb_object object;
	struct crag_qp_shared *shared;
	struct crag_doorbell *doorbell;
	struct vb_keys *keys;
	uint32_t pd;
	uint32_t opcodes; /* bit n: the QP's type allows enum ibv_wr_opcode n */
	uint32_t max_inline;
	uint32_t room;	      /* of a send slot, behind its header */
	uint8_t forced_flags; /* IBV_SEND_SIGNALED, or none */
	bool extended;

	struct vb_wq sq;
	/* Under the send queue's lock. */
	uint32_t inline_after; /* the position after the last request that changes memory or keys */
	struct vb_batch batch;

	struct vb_wq rq;
	struct vb_raw raw;
};

static inline struct vb_qp *
vb_qp(struct ibv_qp *qp)
{
	return (struct vb_qp *)qp;
}

static inline enum ibv_qp_state
vb_qp_state(const struct vb_qp *qp)
{
	return atomic_load_explicit(&qp->shared->state, memory_order_relaxed);
}

/* A full fence must come first: see crag_doorbell_ring. */
static inline void
vb_qp_ring(const struct vb_qp *qp)
{
	if (__builtin_expect(crag_doorbell_ring(qp->doorbell, qp->shared, qp->sq.qp_num), 0))
		vb_wake_engines(vb_context(qp->ibv.context));
}

int vb_qp_create(struct vb_context *ctx, struct ibv_qp_init_attr_ex *attr, struct ibv_qp **qp);
int vb_qp_open(struct vb_context *ctx, const struct ibv_qp_open_attr *attr, struct ibv_qp **qp);
int vb_qp_destroy(struct ibv_qp *qp);
struct ibv_qp_cap vb_qp_caps(const struct vb_qp *qp);

int vb_qp_modify(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);
int vb_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);
/* `op` is CRAG_OP_ATTACH_MCAST or CRAG_OP_DETACH_MCAST. */
int vb_qp_multicast(struct ibv_qp *qp, enum crag_op op, const union ibv_gid *group);

/* These follow the conventions of their verbs. */
int vb_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int vb_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int vb_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int vb_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
void vb_wr_install(struct ibv_qp_ex *qp);
