/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling, and what becomes of completions that are never polled. */
#include <sys/mman.h>

#include "fixture.h"

static void
receive(struct ibv_qp *qp, uint32_t position, uint64_t wr_id)
{
	cr_assert_eq(post_receive(qp, wr_id), 0);
	complete_receive(qp, position);
}

SUITE(cq);

Test(cq, a_completion_has_every_field)
{
	struct crag_cqe_timed entry = {.cqe = {.queue = f.qp->handle,
					       .qp_num = 21,
					       .byte_len = 22,
					       .imm = 23,
					       .src_qp = 2 << 24 | 24,
					       .opcode = IBV_WC_RECV,
					       .wc_flags = IBV_WC_GRH,
					       .flags = CRAG_CQE_RECV}};

	expect_no_completion();
	cr_assert_eq(post_receive(f.qp, 7), 0);
	fake_complete(f.cq, &entry);

	struct ibv_wc wc = expect_completion(7, IBV_WC_SUCCESS);

	cr_assert(wc.qp_num == 21 && wc.byte_len == 22 && wc.imm_data == 23);
	cr_assert(wc.src_qp == 24 && wc.sl == 2);
	cr_assert(wc.opcode == IBV_WC_RECV && wc.wc_flags == IBV_WC_GRH);
	cr_assert_eq(fake_cq_shared(f.cq)->consumed, 1);
}

Test(cq, destroying_a_qp_removes_only_its_completions)
{
	struct ibv_qp *doomed = ready_qp(qp_attr(IBV_QPT_RC));

	for (int i = 0; i < 3; i++) {
		receive(f.qp, i, i);
		receive(doomed, i, 100);
		cr_assert_eq(post_send(doomed, 100), 0);
		complete_send(doomed, i);
	}
	cr_assert_eq(ibv_destroy_qp(doomed), 0);
	cr_assert_eq(fake_cq_shared(f.cq)->consumed, 6);
	receive(f.qp, 3, 3);
	for (int i = 0; i < 4; i++)
		expect_completion(i, IBV_WC_SUCCESS);
	expect_no_completion();
}

#define BACKLOG 2000

/* Returns a QP that has the first of the completions; the rest are those of `f.other`. */
static struct ibv_qp *
make_backlog(void)
{
	struct ibv_qp_init_attr_ex deep = qp_attr(IBV_QPT_RC);
	struct ibv_qp *doomed = ready_qp(deep);

	cr_assert_eq(ibv_resize_cq(f.cq, 2 * BACKLOG), 0);
	deep.cap.max_send_wr = BACKLOG;
	f.other = ready_qp(deep);
	receive(doomed, 0, BACKLOG);
	for (int i = 0; i < BACKLOG; i++) {
		cr_assert_eq(post_send(f.other, i), 0);
		complete_send(f.other, i);
	}
	return doomed;
}

static void
expect_backlog(void)
{
	for (int i = 0; i < BACKLOG; i++)
		expect_completion(i, IBV_WC_SUCCESS);
	expect_no_completion();
}

Test(cq, a_long_backlog_is_not_rewritten_for_one_qp_and_polling_skips_what_that_left)
{
	cr_assert_eq(ibv_destroy_qp(make_backlog()), 0);
	cr_assert_eq(fake_cq_shared(f.cq)->consumed, 0);
	strcpy(f.buffer, "reused");
	expect_backlog();
	cr_assert_str_eq(f.buffer, "reused");
}

Test(cq, what_a_qp_left_in_a_long_backlog_goes_before_another_is_made)
{
	cr_assert_eq(ibv_destroy_qp(make_backlog()), 0);
	cr_assert_eq(ibv_destroy_qp(ready_qp(qp_attr(IBV_QPT_RC))), 0);
	cr_assert_eq(fake_cq_shared(f.cq)->consumed, 1);
	expect_backlog();
}

Test(cq, what_a_qp_left_goes_with_a_large_part_of_the_backlog)
{
	cr_assert_eq(ibv_destroy_qp(make_backlog()), 0);
	cr_assert_eq(ibv_destroy_qp(f.other), 0);
	f.other = NULL;
	cr_assert_eq(fake_cq_shared(f.cq)->consumed, BACKLOG + 1);
}

Test(cq, reset_discards_requests_and_completions)
{
	for (int i = 0; i < DEPTH; i++)
		cr_assert_eq(post_send(f.qp, i), 0);
	complete_send(f.qp, 0);
	receive(f.qp, 0, 0);
	move_to(f.qp, IBV_QPS_RESET);
	cr_assert(fake.modify.sq_position == DEPTH && fake.modify.rq_position == 1);
	expect_no_completion();

	move_to(f.qp, IBV_QPS_RTS);
	for (int i = 0; i < DEPTH; i++)
		cr_assert_eq(post_send(f.qp, 50 + i), 0);
	complete_send(f.qp, DEPTH);
	expect_completion(50, IBV_WC_SUCCESS);
}

Test(cq, an_srq_completes_in_any_order_and_gets_a_destroyed_qps_tags_back)
{
	struct ibv_qp *doomed = ready_srq_qp();

	f.other = ready_srq_qp();
	for (int i = 0; i < DEPTH; i++)
		cr_assert_eq(post_receive(f.other, i), 0);
	cr_assert_eq(post_receive(f.other, 9), ENOMEM);
	complete_receive(f.other, 2);
	complete_receive(doomed, 1);
	complete_receive(f.other, 0);
	cr_assert_eq(ibv_destroy_qp(doomed), 0);
	cr_assert_eq(post_receive(f.other, 9), 0);
	cr_assert_eq(post_receive(f.other, 10), ENOMEM);
	complete_receive(f.other, DEPTH);
	expect_completion(2, IBV_WC_SUCCESS);
	expect_completion(0, IBV_WC_SUCCESS);
	expect_completion(9, IBV_WC_SUCCESS);
	expect_no_completion();
}

Test(cq, resizing_keeps_unpolled_completions)
{
	for (int i = 0; i < 3; i++)
		receive(f.qp, i, i);
	expect_completion(0, IBV_WC_SUCCESS);
	cr_assert_eq(ibv_resize_cq(f.cq, 100), 0);
	cr_assert_geq(f.cq->cqe, 100);
	receive(f.qp, 3, 3);
	for (int i = 1; i < 4; i++)
		expect_completion(i, IBV_WC_SUCCESS);
}

Test(cq, a_batch_reads_timestamps_and_may_deregister)
{
	struct ibv_cq_ex *cq = ibv_create_cq_ex(
		f.context, &(struct ibv_cq_init_attr_ex){
				   .cqe = 4, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP});
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_RC);
	struct ibv_poll_cq_attr poll = {0};

	attr.send_cq = attr.recv_cq = ibv_cq_ex_to_cq(cq);

	struct ibv_qp *qp = ready_qp(attr);
	struct crag_cqe_timed entry = {
		.cqe = {.queue = qp->handle, .byte_len = 8}, .device_ns = 111, .wall_ns = 222};

	cr_assert_eq(ibv_start_poll(cq, &poll), ENOENT);
	cr_assert_eq(post_send(qp, 5), 0);
	fake_complete(attr.send_cq, &entry);
	cr_assert_eq(ibv_start_poll(cq, &poll), 0);
	cr_assert_eq(ibv_dereg_mr(f.mr), 0);
	f.mr = NULL;
	cr_assert(cq->wr_id == 5 && ibv_wc_read_byte_len(cq) == 8);
	cr_assert_eq(ibv_wc_read_completion_ts(cq), 111);
	cr_assert_eq(ibv_wc_read_completion_wallclock_ns(cq), 222);
	cr_assert_eq(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	cr_assert(!ibv_destroy_qp(qp) && !ibv_destroy_cq(attr.send_cq));
}
