/* SPDX-License-Identifier: BSD-3-Clause */
/* Transport errors, flushing, and the way back through RESET. */
#include "api/fixture.h"

SUITE(errors);

static struct work
unsignalled(struct work request)
{
	request.wr.send_flags = 0;
	return request;
}

Test(errors, the_failing_request_gets_its_status_and_the_rest_flush_in_order)
{
	pair_open(IBV_QPT_RC);
	for (int i = 0; i < 3; i++)
		receive(&a, 8);
	/* The first request waits for a receive, so all are posted before anything fails. */
	post(&a, work(IBV_WR_SEND, 0));
	post(&a, work_at(IBV_WR_RDMA_WRITE, 8, (uintptr_t)b.bytes, b.mr->rkey ^ 1));
	post(&a, unsignalled(work(IBV_WR_RDMA_WRITE, 8)));
	post(&a, work(IBV_WR_RDMA_READ, 8));
	receive(&b, 0);

	expect_send(&a, IBV_WC_SUCCESS);
	expect_send(&a, IBV_WC_REM_ACCESS_ERR);
	expect_send(&a, IBV_WC_WR_FLUSH_ERR);
	expect_send(&a, IBV_WC_WR_FLUSH_ERR);
	for (int i = 0; i < 3; i++)
		require_eq(expect_receive(&a, IBV_WC_WR_FLUSH_ERR).qp_num, a.qp->qp_num);
	expect_untouched(&a);
	expect_untouched(&b);
}

Test(errors, moving_to_err_flushes_both_queues)
{
	pair_open(IBV_QPT_RC);
	for (int i = 0; i < DEPTH; i++) {
		post(&a, unsignalled(work(IBV_WR_SEND, 8)));
		receive(&a, 8);
	}
	succeeds(move_to(a.qp, IBV_QPS_ERR));
	for (int i = 0; i < DEPTH; i++) {
		expect_send(&a, IBV_WC_WR_FLUSH_ERR);
		expect_receive(&a, IBV_WC_WR_FLUSH_ERR);
	}
}

Test(errors, what_is_posted_in_err_flushes)
{
	const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};

	for (size_t i = 0; i < COUNT(types); i++) {
		in_case("QP type %d", types[i]);
		pair_open(types[i]);
		succeeds(move_to(a.qp, IBV_QPS_ERR));
		for (int j = 0; j < 2 * DEPTH; j++) {
			receive(&a, 8);
			expect_receive(&a, IBV_WC_WR_FLUSH_ERR);
			perform(unsignalled(work(IBV_WR_SEND, 8)), IBV_WC_WR_FLUSH_ERR);
		}
	}
}

static void
reset_and_reconnect(void)
{
	succeeds(move_to(a.qp, IBV_QPS_RESET));
	succeeds(move_to(b.qp, IBV_QPS_RESET));
	a.sends_seen = a.sends_posted;
	a.receives_seen = a.receives_posted;
	ends_connect(&a, &b);
}

Test(errors, reset_discards_silently_and_the_qp_works_again)
{
	pair_open(IBV_QPT_RC);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < DEPTH - 1; i++) {
			post(&a, work(IBV_WR_SEND, 8));
			receive(&a, 8);
		}
		reset_and_reconnect();
		expect_empty(a.send_cq);
		expect_empty(a.recv_cq);
		expect_working(&a, &b);
		expect_working(&b, &a);
	}
}

Test(errors, a_failed_qp_works_again_after_reset)
{
	pair_open(IBV_QPT_RC);
	perform(work_at(IBV_WR_RDMA_READ, 8, 0, b.mr->rkey), IBV_WC_REM_ACCESS_ERR);
	reset_and_reconnect();
	expect_working(&a, &b);
}

Test(errors, a_receive_that_is_too_small_is_not_overrun)
{
	const uint32_t rooms[] = {0, 16, 1024, LONG_MESSAGE};

	for (size_t i = 0; i < COUNT(rooms); i++) {
		in_case("room for %u bytes", rooms[i]);
		pair_open(IBV_QPT_RC);
		receive(&b, rooms[i]);
		receive(&b, BUFFER_SIZE);
		post(&a, work(IBV_WR_SEND, rooms[i] + 1));
		expect_receive(&b, IBV_WC_LOC_LEN_ERR);
		expect_receive(&b, IBV_WC_WR_FLUSH_ERR);
		expect_send(&a, IBV_WC_REM_INV_REQ_ERR);
		expect_bytes(b.bytes + rooms[i], BUFFER_SIZE - rooms[i], b.pattern, rooms[i]);
	}
}

Test(errors, a_misaligned_atomic_is_an_invalid_request)
{
	pair_open(IBV_QPT_RC);
	perform(work_at(IBV_WR_ATOMIC_FETCH_AND_ADD, 8, (uintptr_t)b.bytes + 4, b.mr->rkey),
		IBV_WC_REM_INV_REQ_ERR);
	expect_event(IBV_EVENT_QP_REQ_ERR, b.qp);
	expect_untouched(&a);
	expect_untouched(&b);
}

static void
impatient(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	of_a->rnr_retry = 2;
	of_b->min_rnr_timer = 1;
}

Test(errors, rnr_retries_run_out_and_only_the_sender_fails)
{
	pair_open_with(impatient);
	post(&a, work(IBV_WR_SEND, 8));
	post(&a, work(IBV_WR_RDMA_WRITE, 8));
	expect_send(&a, IBV_WC_RNR_RETRY_EXC_ERR);
	expect_send(&a, IBV_WC_WR_FLUSH_ERR);
	expect_state(&b, IBV_QPS_RTS);
	expect_untouched(&b);
}

static void
insistent(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	of_a->rnr_retry = RNR_RETRY_FOREVER;
	of_b->min_rnr_timer = 1;
}

Test(errors, a_qp_in_endless_rnr_retry_holds_up_no_other_and_can_be_destroyed)
{
	pair_open_with(insistent);
	post(&a, work(IBV_WR_SEND, 8));
	for (int i = 0; i < 10; i++)
		expect_empty(a.send_cq);
	succeeds(ibv_destroy_qp(a.qp));
}

static void
quick_to_give_up(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	(void)of_b;
	of_a->timeout = 10;
	of_a->retry_cnt = 2;
}

Test(errors, retries_run_out_when_the_peer_is_gone)
{
	pair_open_with(quick_to_give_up);
	succeeds(ibv_destroy_qp(b.qp));
	post(&a, work(IBV_WR_RDMA_WRITE, 8));
	post(&a, work(IBV_WR_RDMA_WRITE, 8));
	expect_send(&a, IBV_WC_RETRY_EXC_ERR);
	expect_send(&a, IBV_WC_WR_FLUSH_ERR);
	expect_state(&a, IBV_QPS_ERR);
	expect_untouched(&b);
}

static void
unequal_mtus(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	of_a->path_mtu = IBV_MTU_1024;
	of_b->path_mtu = IBV_MTU_4096;
}

Test(errors, unequal_path_mtus_fail_promptly)
{
	pair_open_with(unequal_mtus);
	perform(work(IBV_WR_RDMA_WRITE, 8192), IBV_WC_REM_INV_REQ_ERR);

	pair_open_with(unequal_mtus);
	post(&b, work_between(&b, &a, IBV_WR_RDMA_WRITE, 8192));
	expect_send(&b, IBV_WC_REM_INV_REQ_ERR);

	pair_open_with(unequal_mtus);
	post(&a, work(IBV_WR_RDMA_READ, 8192));
	require(next_completion(a.send_cq).status != IBV_WC_SUCCESS, "the READ succeeded");
}

Test(errors, a_qp_can_be_joined_to_itself)
{
	const uint32_t half = BUFFER_SIZE / 2;

	OPEN(&a, .qp_type = IBV_QPT_RC);
	ends_connect(&a, &a);
	succeeds(try_receive(&a, piece_of(&a, half, half)));
	perform(work_between(&a, &a, IBV_WR_SEND, half), IBV_WC_SUCCESS);
	require_eq(expect_receive(&a, IBV_WC_SUCCESS).byte_len, half);
	expect_copied(&a, &a, half, half);
}
