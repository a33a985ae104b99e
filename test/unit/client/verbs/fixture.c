/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <stdlib.h>

struct fixture f;

struct ibv_context *
open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list && list[0] ? ibv_open_device(list[0]) : NULL;

	ibv_free_device_list(list);
	return context;
}

void
set_up(void)
{
	setenv("CRAG_LOG", "quiet", 1);
	fake_start();
	cr_assert((f.context = open_device()));
	cr_assert((f.pd = ibv_alloc_pd(f.context)));
	cr_assert((f.channel = ibv_create_comp_channel(f.context)));
	cr_assert((f.cq = ibv_create_cq(f.context, 16, &f, f.channel, 0)));
	cr_assert((f.mr = ibv_reg_mr(f.pd, f.buffer, sizeof(f.buffer), IBV_ACCESS_LOCAL_WRITE)));
	cr_assert(
		(f.srq = ibv_create_srq(f.pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}})));
	f.qp = ready_qp(qp_attr(IBV_QPT_RC));
}

/* Criterion does not fail a test for a check in its teardown, but it does report a crash. */
void
tear_down(void)
{
	bool failed = (f.other && ibv_destroy_qp(f.other)) || (f.qp && ibv_destroy_qp(f.qp)) ||
		      ibv_destroy_srq(f.srq) || (f.mr && ibv_dereg_mr(f.mr)) ||
		      ibv_destroy_cq(f.cq) || ibv_destroy_comp_channel(f.channel) ||
		      ibv_dealloc_pd(f.pd) || ibv_close_device(f.context);

	fake_stop();
	if (failed)
		abort();
}

struct ibv_qp_init_attr_ex
qp_attr(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){
		.send_cq = f.cq,
		.recv_cq = f.cq,
		.cap = {DEPTH, DEPTH, MAX_SGE, MAX_SGE, MAX_INLINE},
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = f.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
}

struct ibv_qp *
ready_qp(struct ibv_qp_init_attr_ex attr)
{
	struct ibv_qp *qp = ibv_create_qp_ex(f.context, &attr);

	cr_assert(qp);
	move_to(qp, IBV_QPS_RTS);
	return qp;
}

struct ibv_qp *
ready_srq_qp(void)
{
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_RC);

	attr.srq = f.srq;
	return ready_qp(attr);
}

void
move_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	cr_assert_eq(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE), 0);
}

struct ibv_sge
piece(size_t offset, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)f.buffer + offset, length, f.mr->lkey};
}

int
post(struct ibv_qp *qp, struct ibv_send_wr wr, struct ibv_sge sge)
{
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = 1;
	return ibv_post_send(qp, &wr, &bad);
}

int
post_send(struct ibv_qp *qp, uint64_t wr_id)
{
	return post(qp, (struct ibv_send_wr){.wr_id = wr_id, .opcode = IBV_WR_SEND}, piece(0, 8));
}

int
post_receive(struct ibv_qp *qp, uint64_t wr_id)
{
	struct ibv_sge sge = piece(0, sizeof(f.buffer));
	struct ibv_recv_wr wr = {.wr_id = wr_id, .sg_list = &sge, .num_sge = 1};
	struct ibv_recv_wr *bad;

	return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}

void
complete_send(struct ibv_qp *qp, uint32_t position)
{
	struct crag_cqe_timed entry = {
		.cqe = {.queue = qp->handle, .qp_num = qp->qp_num, .tag = position}};

	fake_complete(qp->send_cq, &entry);
}

void
complete_receive(struct ibv_qp *qp, uint32_t position)
{
	uint32_t queue = qp->srq ? qp->srq->handle : qp->handle;
	const struct crag_recv_wqe *wqe = fake_receive(queue, position);

	cr_assert(wqe);

	struct crag_cqe_timed entry = {
		.cqe = {.queue = queue,
			.qp_num = qp->qp_num,
			.tag = wqe->tag,
			.opcode = IBV_WC_RECV,
			.flags = CRAG_CQE_RECV | (qp->srq ? CRAG_CQE_SRQ : 0)}};

	fake_complete(qp->recv_cq, &entry);
}

struct ibv_wc
expect_completion(uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	cr_assert_eq(ibv_poll_cq(f.cq, 1, &wc), 1);
	cr_assert_eq(wc.wr_id, wr_id);
	cr_assert_eq(wc.status, status);
	return wc;
}

void
expect_no_completion(void)
{
	struct ibv_wc wc;

	cr_assert_eq(ibv_poll_cq(f.cq, 1, &wc), 0);
}
